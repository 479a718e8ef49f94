"""The real Ascend plugin against the doubles, on each generation of chip."""

TABLE = "tests/python/test_op_table.py"
ON_DEVICE = "tests/ascend/on_device"
# -k matches parts of names, so "float16" takes in bfloat16, and "int32" would take in uint32.
MAIN_DTYPES = "(float32 or float16 or int32 or int64 or bool) and not uint"


def test_the_operator_table(passes):
    passes(TABLE, "-k", f"(every_layout and {MAIN_DTYPES}) or bad_calls")


def test_the_tests_that_also_run_on_hardware(passes):
    passes(ON_DEVICE)


def test_the_950_keeps_another_statistic_in_batch_norm(passes):
    passes(TABLE, "-k", "every_layout and normalize and float32", chip="Ascend950PR_9579")


def test_the_first_generation_pools_without_the_operators_that_it_lacks(passes):
    chosen = "every_layout and (pool or normalize) and (float32 or float16) and not bfloat16"
    passes(TABLE, "-k", chosen, chip="Ascend910B")


def test_the_doubles_show_a_missing_wait(on_doubles):
    tests = f"{ON_DEVICE}/test_runtime.py", "-k", "still_reads or order_streams"
    result = on_doubles("-m", "pytest", "-q", *tests, ignored_call="aclrtStreamWaitEvent")
    assert "2 failed" in result.stdout, result.stdout
