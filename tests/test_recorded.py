import json

import pytest

from tests.recorded import FILE, GROUPS


def agree(recorded, found):
    near = [own if isinstance(own, str) else pytest.approx(own, rel=1e-6, abs=1e-6, nan_ok=True) for own in recorded]
    return found == near


@pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")
@pytest.mark.parametrize("group", GROUPS)
def test_the_recorded_answers_stand(group):
    recorded, found = json.loads(FILE.read_text())[group], dict(GROUPS[group]())
    assert found.keys() == recorded.keys()
    assert {name: (own, found[name]) for name, own in recorded.items() if not agree(own, found[name])} == {}
