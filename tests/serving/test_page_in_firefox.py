"""Playwright drives only its own build of Firefox, so this uses Firefox's own protocol."""

import json
import shutil

import pytest

from tests.processes import free_port, running, wait_until
from tests.serving.servers import TOKEN
from tests.serving.tables import from_the_command, same_tables

OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
}


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not on PATH")
    marionette, port = pytest.importorskip("marionette_driver.marionette"), free_port()
    profile = tmp_path / "profile"
    profile.mkdir()
    settings = OFFLINE | {"marionette.port": port}
    lines = (f"user_pref({json.dumps(key)}, {json.dumps(own)});" for key, own in settings.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with running(command, tmp_path / "firefox.log"):
        driver = marionette.Marionette(port=port)
        driver.start_session(timeout=120)
        driver.timeout.implicit = 120
        yield driver
        driver.delete_session()


def test_each_tool_works(firefox, service, served_bundle, tmp_path):
    def find(selector):
        found = firefox.find_element("css selector", selector)
        wait_until(found.is_displayed)
        return found

    book = tmp_path / "book.xlsx"
    book.write_bytes(same_tables()[book.name])
    first, second = (f"{own['risk']:.1%}" for own in from_the_command(book, served_bundle))
    firefox.navigate(str(service.client.base_url))
    find("[name=token]").send_keys(TOKEN)
    find("#sign-in button").click()
    find("[value=file]").click()
    find("[type=file]").send_keys(str(book))
    assert find(".headline strong").text == first
    assert find("figure polyline.own").rect["width"] > 100
    find(".people tbody tr:last-child button").click()
    assert find(".person[aria-busy=false] .headline strong").text == second
    find("[value=example]").click()
    assert "out of date" in find(".stale").text

    for tool, shown in {"recall": ".verified", "equivalence": ".heat"}.items():
        find(f"[href='#{tool}']").click()
        find(f"[data-tool={tool}] .actions button").click()
        assert find(shown).text
