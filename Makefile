# Everything that a target needs is installed under .env/, once.
# onnxruntime has no build for Python 3.15, so .python-version names the release before it.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(or $(shell command -v python$(PYTHON_VERSION)),python3)
QGIS_VERSION ?= 3.44

ENGINE := .env/engine
BIN := $(ENGINE)/bin
QGIS := .env/qgis-$(QGIS_VERSION)
PYGEOAPI := .env/pygeoapi
ANNOTATIONS := .env/annotations
RANGES := build/ranges
PIP := $(BIN)/python -I -m pip --disable-pip-version-check
IN_QGIS := $(BIN)/python tools/in_qgis.py --qgis $(QGIS)
MICROMAMBA := $(or $(shell command -v micromamba),.env/micromamba/bin/micromamba)

.PHONY: help demo test test-engine test-qgis test-qgis-3.40 test-ranges test-windows test-live \
	lint zip model bench docs pins check-pins

help: ## List the targets
	@sed -n 's/^\([a-z0-9.-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "%-16s%s\n", $$1, $$2}'

demo: $(ENGINE)/.ready $(QGIS)/bin/qgis ## Classify the sample, or SCENES=... PARCELS=..., in QGIS
	$(IN_QGIS) tools/demo.py demo "$$SCENES" "$$PARCELS"

test: $(ENGINE)/.dev-ready $(QGIS)/.test-ready $(PYGEOAPI)/.ready ## Run every test, the two halves side by side
	$(MAKE) --jobs=2 --keep-going --output-sync=target test-engine test-qgis

test-engine: $(ENGINE)/.dev-ready $(PYGEOAPI)/.ready ## Run the tests that need no QGIS
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -q --ignore=tests/qgis $(ARGS)

test-qgis: $(ENGINE)/.ready $(QGIS)/.test-ready $(PYGEOAPI)/.ready ## Run tests/qgis inside the QGIS desktop
	$(IN_QGIS) tools/pytest_in_qgis.py -q $(or $(ARGS),tests/qgis)

test-qgis-3.40: ## The same on the oldest QGIS that we support
	$(MAKE) test-qgis QGIS_VERSION=3.40

# PyTorch comes from conda-forge, whose CPU build is several gigabytes smaller than pip's.
test-ranges: | $(MICROMAMBA) ## Run every job from the wheel, on the newest packages that it allows
	rm -rf $(RANGES)
	$(PYTHON) tools/package.py stage $(RANGES)
	cp pyproject.toml $(RANGES)/parcelcrop
	$(MICROMAMBA) create -q -y -p $(CURDIR)/$(RANGES)/env -c conda-forge python=$(PYTHON_VERSION) pip \
		pytorch-cpu
	$(RANGES)/env/bin/python -I -m pip wheel -q --no-deps -w $(RANGES) $(RANGES)/parcelcrop
	$(RANGES)/env/bin/python -I -m pip install -q --upgrade --upgrade-strategy=eager $(RANGES)/*.whl
	env -u PYTHONPATH $(RANGES)/env/bin/python -P tests/packaging/every_job.py

test-windows: $(ENGINE)/.ready .env/windows-old/python.exe ## Set up and classify on Windows Python, under Wine
	$(BIN)/python tests/windows/under_wine.py .env/windows new
	$(BIN)/python tests/windows/under_wine.py .env/windows-old old

test-live: $(ENGINE)/.ready ## Check the real registers and catalogues; this alone needs the internet
	$(BIN)/python -P tools/check_services.py $(ARGS)

lint: $(ENGINE)/.dev-ready $(ANNOTATIONS)/.ready ## Run ruff on all code, and mypy on the plugin as it ships
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/package.py stage build/plugin
	cd build/plugin && PYTHONPATH=$(CURDIR)/$(ANNOTATIONS) \
		../../$(BIN)/mypy --config-file ../../pyproject.toml -p parcelcrop

zip: ## Write the plugin's ZIP in dist/
	$(PYTHON) tools/package.py zip dist

model: $(ENGINE)/.dev-ready ## Train the pretrained model again, from PARCELCROP_DATA
	$(BIN)/python -P -m parcelcrop.models.recipe
	$(BIN)/python -P -m parcelcrop.models.mowing
	$(BIN)/python -P -m parcelcrop.models.outlook

bench: $(ENGINE)/.dev-ready $(QGIS)/bin/qgis ## Run every benchmark
	set -e; for file in $$(grep -l '__main__' benchmarks/*.py); do $(BIN)/python $$file; done

docs: $(ENGINE)/.ready ## Write docs/algorithms.md and __init__.pyi from the jobs' declarations
	$(BIN)/python tools/reference.py

pins: $(ENGINE)/.dev-ready ## Write requirements/ from pyproject.toml (ARGS=--upgrade for the newest)
	$(BIN)/python tools/pins.py write $(ARGS)

check-pins: $(ENGINE)/.dev-ready ## Check that the pins resolve on every system and Python
	$(BIN)/python tools/pins.py check

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else \
		"ParcelCrop needs Python 3.11 to 3.14: name one, as in make demo PYTHON=python3.12")'
	$(PYTHON) -m venv $(ENGINE)

$(ENGINE)/.ready: requirements/engine.txt | $(BIN)/python
	$(PIP) install -q --only-binary=:all: --no-deps -r requirements/engine.txt
	$(PIP) install -q --no-deps --editable .
	touch $@

$(ENGINE)/.dev-ready: $(ENGINE)/.ready requirements/dask.txt requirements/dev.txt requirements/torch.txt
	$(PIP) install -q $(addprefix -r ,requirements/engine.txt $(filter %.txt,$^))
	touch $@

# mypy reads the oldest NumPy that we pin. With the annotations of 2.6 it takes ten times as long.
$(ANNOTATIONS)/.ready: requirements/engine.txt | $(BIN)/python
	$(PIP) install -q --upgrade --no-deps --target $(ANNOTATIONS) $$(grep -m1 -o '^numpy==[0-9.]*' $<)
	touch $@

# The server that the tests of `register` start. It has its own environment, as it pins its packages.
$(PYGEOAPI)/.ready: | $(BIN)/python
	$(BIN)/python -m venv $(PYGEOAPI)
	$(PYGEOAPI)/bin/python -I -m pip --disable-pip-version-check install -q pygeoapi==0.25.0
	touch $@

.env/micromamba/bin/micromamba: | $(BIN)/python
	$(PIP) install -q --target .env/rattler py-rattler==0.30.0
	PYTHONPATH=.env/rattler $(BIN)/python tools/get_micromamba.py .env/micromamba

$(QGIS)/bin/qgis: | $(MICROMAMBA)
	sed 's/qgis=.*/qgis=$(QGIS_VERSION)/' environment.yml > $(QGIS).yml
	$(MICROMAMBA) create -q -y -p $(CURDIR)/$(QGIS) -f $(QGIS).yml

# pytest, kept out of QGIS's own packages, and the wheels that the set-up's tests install.
$(QGIS)/.test-ready: requirements/engine.txt | $(QGIS)/bin/qgis
	$(QGIS)/bin/python -I -m pip install -q --upgrade --target $(QGIS)-pytest -c requirements/dev.txt pytest
	rm -rf $(QGIS)-wheels
	$(QGIS)/bin/python -I -m pip download -q --only-binary=:all: --no-deps -d $(QGIS)-wheels -r $<
	touch $@

.env/windows/python.exe: | $(MICROMAMBA)
	$(MICROMAMBA) create -q -y -p $(CURDIR)/.env/windows --platform win-64 -c conda-forge python=3.12 pip
	mv .env/windows/lib/python3.12/site-packages/* .env/windows/Lib/site-packages/
	rm -r .env/windows/lib

# The same Python with Visual C++ runtime 14.29, on which recent releases of onnxruntime crash.
.env/windows-old/python.exe: .env/windows/python.exe | $(MICROMAMBA)
	rm -rf .env/windows-old .env/vc14.29
	$(MICROMAMBA) create -q -y -p $(CURDIR)/.env/vc14.29 --platform win-64 -c conda-forge --no-deps vc14_runtime=14.29
	cp -r .env/windows .env/windows-old
	cp --remove-destination .env/vc14.29/*.dll .env/windows-old/
