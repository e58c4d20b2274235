"""An agent whose clock is wrong stays connected."""

import time
from datetime import timedelta

import pytest
import time_machine

from helmspoke_agent.connection.identity import AgentIdentity, Enrolled, StoredIdentity
from helmspoke_agent.settings import AgentSettings
from helmspoke_core import pki
from tests.faults import authorities
from tests.networks.support import health_port, is_serving

HOUR = 3600


@pytest.mark.parametrize("slow_by", [HOUR, 26 * HOUR])
@pytest.mark.parametrize("supplied", [False, True])
async def test_a_slow_agent_trusts_a_hub_that_has_just_started(slow_by, supplied):
    with time_machine.travel(time.time() + slow_by):
        authority = authorities.issue("Ours").as_root() if supplied else pki.Authority.create("a")
        key, certificate = authority.sign_server(["127.0.0.1"], timedelta(days=30))
        assert pki.seconds_to_renewal(certificate) == pytest.approx(240 * HOUR, abs=HOUR)

    async with health_port(key, certificate) as port:
        assert await is_serving(f"127.0.0.1:{port}", authority.certificate_pem)


@pytest.mark.parametrize("hub_is_ahead", [2 * HOUR, -2 * HOUR])
async def test_a_certificate_is_renewed_by_the_hubs_clock(hub_is_ahead):
    authority, key, hubs_time = pki.Authority.create("a"), pki.new_key(), time.time() + hub_is_ahead
    with time_machine.travel(hubs_time):
        public, named = pki.load_key(key).public_key(), pki.Identity("east", "uid", "1")
        certificate = authority.sign_agent(public, named, timedelta(hours=1))
    enrolled = Enrolled(
        cluster="east",
        installation="a",
        address="127.0.0.1:1",
        ca_bundle=authority.certificate_pem.decode(),
        key=key.decode(),
        certificate=certificate.decode(),
        token_id="1",
    )
    identity = AgentIdentity(None, AgentSettings(), "uid")
    identity._stored = StoredIdentity(enrolled=enrolled)

    # By a fast clock it has expired, but that is for the hub to say.
    async with identity.channel():
        identity.note_hubs_time(hubs_time)

    due = identity.seconds_to_renewal(authority.certificate_pem)
    assert due == pytest.approx(HOUR / 3, abs=300)
