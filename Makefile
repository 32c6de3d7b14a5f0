BIN := .venv/bin

# The tests start hundreds of processes, and each would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-brokers check bench soak

demo: .venv/installed
	$(BIN)/arauto demo

test: .venv/installed tests/node_modules
	.ci/system-packages
	$(BIN)/pytest --numprocesses=4 --dist=worksteal $(ARGS)

test-brokers: .venv/installed .tools/kafka
	.ci/system-packages tests/brokers/packages
	$(BIN)/pytest tests/brokers $(ARGS)

check: .venv/installed
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	.ci/system-packages
	$(BIN)/python -m bench $(ARGS)

soak: .venv/installed
	.ci/system-packages
	$(BIN)/python -m bench.soak $(ARGS)

.venv/installed: requirements.lock pyproject.toml
	test -x $(BIN)/pip || python3 -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check $(shell grep '^uv==' requirements.lock)
	$(BIN)/uv pip install --quiet --python .venv --requirement requirements.lock --editable .
	touch $@

.tools/kafka: tests/brokers/pom.xml
	.ci/system-packages tests/brokers/packages
	rm -rf $@
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory=$(CURDIR)/$@

tests/node_modules: tests/package-lock.json
	.ci/system-packages
	cd tests && npm ci --silent --no-audit --no-fund
	touch $@
