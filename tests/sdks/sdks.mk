# The libraries that tests/sdks drives, kept apart from Connect's own dependencies.
SDKS := .cache/sdks

.PHONY: sdks
sdks: $(SDKS)/python/.installed $(SDKS)/node/.installed

$(SDKS)/python/.installed: tests/sdks/requirements.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D)/bin/python --requirement $<
	@touch $@

$(SDKS)/node/.installed: tests/sdks/package.json
	@mkdir -p $(@D) && cp $< $(@D)
	cd $(@D) && npm install --loglevel=error --no-audit --no-fund --no-package-lock --ignore-scripts
	@touch $@
