// The checks that only JavaScript can make. Reads {task, ...} as JSON on stdin and prints the answer as JSON.
import { text } from "node:stream/consumers";

const tasks = {
  async octokit({ secret, body, signature }) {
    const { verify } = await import("@octokit/webhooks-methods");
    return verify(secret, body, signature);
  },

  readUrls({ urls }) {
    return urls.map((typed) => {
      const { pathname, searchParams, host } = new URL(typed);
      const query = Array.from(searchParams)
        .toSorted((one, other) => one[0].localeCompare(other[0]) || one[1].localeCompare(other[1]))
        .map((pair) => pair.map(encodeURIComponent).join("="));
      return [pathname, query.join("&"), host];
    });
  },
};

const request = JSON.parse(await text(process.stdin));
console.log(JSON.stringify(await tasks[request.task](request)));
