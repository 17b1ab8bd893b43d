PYTHON ?= python3
BIN := .venv/bin
comma := ,
# The joined public breast cohort, with its masks; docs/results.md says how it was assembled.
BREAST ?= ../shared/data/breast-outlines/cohort.csv
ATRESIA ?= ../shared/data/biliary-atresia
# A test process of one thread for each of two cores.
WORKERS := --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-fast lint bench bounds install
.PHONY: breast-ultrasound biliary-atresia simulated-ovarian simulated-ovarian-kinds simulated-cornea

run: .venv/.runs
	$(BIN)/milcore app

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest $(WORKERS)

test-fast: install
	OMP_NUM_THREADS=1 $(BIN)/pytest $(WORKERS) -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# All of it takes a while and wants a quiet machine. `make bench ONLY="waits heads"` runs some groups.
bench: install
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks.speed $(ONLY)

# Do wheels exist for Windows and Apple silicon, and do the tests pass on the oldest libraries that we admit?
bounds: install
	$(BIN)/pip install --quiet uv
	for platform in x86_64-pc-windows-msvc aarch64-apple-darwin; do \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile --only-binary :all: --python-platform $$platform \
			requirements.txt >/dev/null || exit 1; \
	done
	$(BIN)/uv venv --clear --python 3.11 build/oldest
	$(BIN)/uv pip install --python build/oldest --only-binary :all: --resolution lowest-direct -r requirements.txt
	$(BIN)/uv pip install --python build/oldest --editable . \
		av httpx httpx2 hypothesis playwright psutil pytest pytest-xdist statsmodels
	OMP_NUM_THREADS=1 build/oldest/bin/python -m pytest $(WORKERS)

install: .venv/.installed

.venv/.runs: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable .
	touch $@

.venv/.installed: .venv/.runs
	$(BIN)/pip install --editable ".[dev]"
	touch $@

# Each of these rebuilds a shipped study, and replaces the one in models/ only once training has finished.
breast-ultrasound: install
	$(call ship,$(BREAST),--dictionary models/notes/breast-ultrasound-dictionary.csv --set comparators=birads)

simulated-ovarian: install
	rm -rf build/ovarian
	$(BIN)/milcore simulate ovarian --out build/ovarian
	$(call ship,build/ovarian/cohort.csv,--dictionary build/ovarian/dictionary.csv \
		--set covariates=age$(comma)diameter_mm$(comma)ascites)

simulated-ovarian-kinds: install
	rm -rf build/ovarian
	$(BIN)/milcore simulate ovarian --out build/ovarian
	$(call ship,build/ovarian/cohort.csv,--dictionary build/ovarian/dictionary.csv \
		--label diagnosis --classes benign$(comma)borderline$(comma)malignant \
		--where "center=Centre B$(comma)Centre C" \
		--set methods=instance-mean$(comma)gated-uncertainty --set validation=kfold)

biliary-atresia: install
	$(call ship,$(ATRESIA)/training.csv,--positive atresia --leave-out training-1582)
	$(BIN)/milcore predict models/$@ $(ATRESIA)/external.csv --out build/$@-external
	$(BIN)/python -m milcore.study.shipping build/$@-external models/$@-external

simulated-cornea: install
	rm -rf build/cornea
	$(BIN)/milcore simulate cornea --out build/cornea
	$(call ship,build/cornea/cohort.csv,--dictionary build/cornea/dictionary.csv \
		--set features=blocks --set preprocessing.crop=none \
		--set preprocessing.greyscale=true --set threshold=youden --set summary=fold-mean --set seed=42)

define ship
	$(BIN)/milcore train $(1) --out build/$@ $(2)
	$(BIN)/python -m milcore.study.shipping build/$@ models/$@
endef
