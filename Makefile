# `make demo` and `make test` each build .venv if they need to. ARGS goes to app.py or to pytest.
PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,$(shell command -v python$$(cat .python-version) || echo python3))
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint

demo: .venv/.demo
	$(BIN)/python app.py $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

.venv/.demo: requirements.txt
	@$(PYTHON) scripts/check_platform.py
	$(PYTHON) -m venv .venv
	@$(BIN)/python scripts/check_platform.py  # a .venv that was already there keeps its Python
	$(BIN)/python -m pip install -r requirements.txt
	@echo installed > $@

.venv/.dev: .venv/.demo pyproject.toml
	$(BIN)/python -m pip install -r requirements.txt -e ".[annotated,ctranslate2,dev]"
	@echo installed > $@
