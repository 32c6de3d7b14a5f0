package main

import (
	"encoding/json"
	"os"
	"reflect"
)

func main() {
	var cases []struct {
		Contract  string
		Headers   map[string]string
		Body      []byte
		Arguments []json.RawMessage
	}
	if err := json.NewDecoder(os.Stdin).Decode(&cases); err != nil {
		panic(err)
	}
	var results []any
	for _, one := range cases {
		headers := map[string][]string{}
		for name, value := range one.Headers {
			headers[name] = []string{value}
		}
		verify := reflect.ValueOf(verifiers[one.Contract])
		arguments := []reflect.Value{reflect.ValueOf(headers), reflect.ValueOf(one.Body)}
		for i, raw := range one.Arguments {
			argument := reflect.New(verify.Type().In(i + 2))
			if err := json.Unmarshal(raw, argument.Interface()); err != nil {
				panic(err)
			}
			arguments = append(arguments, argument.Elem())
		}
		results = append(results, verify.Call(arguments)[0].Interface())
	}
	json.NewEncoder(os.Stdout).Encode(results)
}
