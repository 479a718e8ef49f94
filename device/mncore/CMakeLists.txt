# This back end is Python, so there is nothing to compile.
install(DIRECTORY ./ DESTINATION mindcore/plugins/mncore
        FILES_MATCHING PATTERN "*.py" PATTERN __pycache__ EXCLUDE)
