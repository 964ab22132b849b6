"""Why a few pieces of core/remote are our own. When one of these fails, the piece can go."""

import pystac_client


def test_pystac_client_ends_at_an_empty_page_that_has_a_next_one(service):
    service.add(1), service.add(6)
    first_page = service.routes["/v1/search"]

    def with_whole_links(request):
        page = first_page(request)
        page["links"][0]["href"] = f"{service.url}/v1/search"
        return page

    service.routes["/v1/search"] = with_whole_links
    assert len(list(pystac_client.ItemSearch(f"{service.url}/v1/search").items_as_dicts())) == 1


def test_planetary_computer_signs_no_mirror_and_keeps_a_refused_token(server, monkeypatch):
    monkeypatch.setenv("PC_SDK_SAS_URL", f"{server.url}/token")
    from planetary_computer import sas, settings

    assert settings.Settings.get().sas_url == f"{server.url}/token"
    assert sas.sign_url(f"{server.url}/B04.tif") == f"{server.url}/B04.tif"
    server.routes["/token/account/files"] = {"token": "a", "msft:expiry": "2999-01-01T00:00:00Z"}
    sas.get_token("account", "files"), sas.get_token("account", "files")
    assert len(server.requests) == 1
