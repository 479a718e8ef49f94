import musa_doubles
import pytest

from mindcore.common import devices

# These need a card or the doubles in their own process. test_musa_cards.py starts one for them.
collect_ignore = ["on_card"]


@pytest.fixture
def on_card(tmp_path_factory, monkeypatch):
    """Runs Python with some arguments against the doubles of a card."""
    if "MUSA" not in devices.BUILT:
        pytest.skip("this build has no MUSA back end")
    if musa_doubles.doubles_folder() is None:
        pytest.fail("the doubles are not built: run `bash build.sh --test`")
    monkeypatch.chdir(musa_doubles.ROOT)
    return lambda card, *arguments, **settings: musa_doubles.run(
        tmp_path_factory.mktemp(card), card, arguments, **settings
    )


@pytest.fixture
def passes(on_card):
    """As `on_card`, for a run that must succeed without a violation. Gives its output."""

    def run(*arguments, **settings):
        result = on_card(*arguments, **settings)
        assert (result.returncode, result.violations) == (0, ""), result.stdout
        return result.stdout

    return run
