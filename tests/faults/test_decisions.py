"""The pure logic of rate limits, report validation, CA overlap and restores."""

import asyncio
import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from helmspoke_agent.controller.accept import apply_order
from helmspoke_core import pki
from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.assignment import Assign, Stamp
from helmspoke_core.faults import UserError
from helmspoke_core.installation.keyring import Keyring, open_keyring
from helmspoke_core.kube.data import encode
from helmspoke_hub.server.validation import validate_findings
from helmspoke_hub.state.rate_limit import TokenBucket
from tests.faults import authorities
from tests.faults.scripted_agent import READY

NOW, DAY = datetime.now(UTC), timedelta(days=1)


async def test_a_token_bucket_gives_its_burst_and_then_its_rate(clock):
    allowance = TokenBucket(per_second=2, burst=5)
    assert sum(allowance.take() for _ in range(100)) == 5
    clock.jump(1)
    assert sum(allowance.take() for _ in range(100)) == 2
    clock.jump(999)
    assert [allowance.charge(cost) for cost in (5, 4, 2)] == [0, 2, 3]
    assert not allowance.take()


async def test_a_sender_that_waits_as_it_is_told_keeps_to_the_rate_for_an_hour(clock):
    allowance = TokenBucket(per_second=2, burst=20)
    for _ in range((20 + 2 * 3600) // 20):
        await asyncio.sleep(allowance.charge(20))
    assert clock.elapsed == 3600


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ([], "must be a map"),
        ({"conditions": [READY | {"status": "Yes"}]}, "conditions.0.status"),
        ({"conditions": [READY | {"reason": "two\nwords"}]}, "one word"),
        ({"conditions": [READY | {"message": "x" * 8001}]}, "8000 characters"),
        ({"conditions": [READY | {"type": "Healthy", "message": "x" * 8001}]}, "8000 characters"),
        ({"workloads": {"restarting": "x" * 8001}}, "restarting container"),
        ({"workloads": {"current": "perhaps"}}, "workloads.current"),
        ({"conditions": [READY] * 17}, "16 conditions"),
        ({"conditions": [READY | {"lastTransitionTime": "yesterday"}]}, "must be a time"),
        ({"observed": {"nextRetry": "2030-01-01"}}, "must be a time"),
        ({"observed": {"skipped": ["x" * 1000] * 300}}, "256 KiB"),
        ({"observed": {"failures": -(2**63)}}, "out of range"),
        ({"outputs": {"o": {"../k": "eA=="}}}, "key"),
        ({"outputs": {"o": {"k": "eA"}}}, "not base64"),
        ({"outputs": {"o": {"k": "é"}}}, "not base64"),
        ({"outputs": {"o": encode({"k": b"x" * 2**20, "l": b"x"})}}, "exceed 1 MiB"),
    ],
)
def test_a_report_that_is_unfit_for_status_becomes_a_failure(document, words):
    findings = validate_findings(json.dumps(document).encode())

    assert (findings.ready.status, findings.outputs) == ("False", {})
    assert words in findings.ready.message


def test_a_report_with_the_largest_outputs_that_an_agent_sends_is_taken():
    document = {"conditions": [READY], "outputs": {"o": encode({"k": b"x" * 2**20, "l": b""})}}

    assert validate_findings(json.dumps(document).encode()).ready.holds


def test_no_damage_to_a_report_raises():
    rng = random.Random(1)
    observed = {"nextRetry": "2030-01-01T00:00:00Z", "failures": 1}
    whole = {"conditions": [READY], "observed": observed, "outputs": {"o": {"k": "eA=="}}}
    verdicts = set()
    for _ in range(2000):
        damaged = bytearray(json.dumps(whole).encode())
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        verdicts.add(validate_findings(bytes(damaged)).ready.status)
    assert {"True", "False"} <= verdicts


def test_a_replaced_ca_is_trusted_until_its_certificates_or_itself_expire():
    brief, old, new = (authorities.issue("ca", days=days) for days in (3, 900, 900))
    ring = Keyring(brief).rotated(old, NOW).rotated(new, NOW + DAY)

    assert ring.pruned(NOW + 2 * DAY, 90 * DAY).authorities == [new, old, brief]
    assert ring.pruned(NOW + 4 * DAY, 90 * DAY).authorities == [new, old]
    assert ring.pruned(NOW + 92 * DAY, 90 * DAY).authorities == [new]
    assert ring.rotated(old, NOW).authorities == [old, new, brief]


def test_a_ca_that_is_renewed_with_its_key_replaces_itself():
    first = authorities.issue("ca")
    renewed = authorities.issue("ca", key=first.key, days=200)
    ring = Keyring(first.as_root())

    assert ring.rotated(first.as_root(), NOW) is ring
    assert ring.rotated(renewed, NOW) == Keyring(renewed)


def test_no_certificate_outlives_its_ca():
    ca, key = authorities.issue("ca", days=3), pki.load_key(pki.new_key()).public_key()

    certificate = ca.sign_agent(key, pki.Identity("east", "uid", "id"), 90 * DAY)

    assert 0 < pki.seconds_to_renewal(certificate) < pki.seconds_to_expiry(certificate) < 3 * 86400


def test_a_ca_secret_that_cannot_be_used_says_why():
    ca = authorities.issue("ca")
    whole = {"tls.crt": ca.certificate_pem, "tls.key": ca.key_pem}
    for data, format_, words in (
        (whole | {"tls.key": pki.new_key()}, "1", "not the certificate's"),
        (whole | {"tls.crt": b"text"}, "1", "PEM"),
        ({}, "1", "tls.crt"),
        (whole, "2", "newer hub"),
    ):
        metadata = {"annotations": {"helmspoke.io/format": format_}}
        with pytest.raises(UserError, match=words):
            open_keyring(SECRET.body(Key("ns", "ca"), metadata, data=encode(data)))


def assign(uid, generation, value, requested=None):
    chart = {"spec": {"chart": "c", "sourceRef": {"kind": "HelmRepository", "name": "r"}}}
    spec = {"cluster": "east", "chart": chart, "values": {"v": value}}
    source = {"kind": "HelmRepository", "namespace": "ns", "name": "r"}
    sources = [source | {"spec": {"url": "https://charts.example.com"}}]
    desired = json.dumps({"spec": spec, "sources": sources, "inputs": {}}).encode()
    controls = json.dumps({"requestedAt": requested}).encode()
    return Assign(Key("ns", "db"), Stamp(value, "c", uid, generation), desired, controls)


@pytest.mark.parametrize(
    ("orders", "running", "held"),
    [
        ([("a", 6, "new")], "new", False),
        ([("a", 5, "an input changed")], "an input changed", False),
        ([("a", 4, "old")], "now", True),
        ([("b", 1, "now")], "now", False),
        ([("b", 1, "now"), ("b", 2, "new")], "new", False),
        ([("b", 9, "old")], "now", True),
        ([("b", 1, "old"), ("b", 1, "an input changed")], "now", True),
        ([("b", 1, "an input is late"), ("b", 1, "now")], "now", False),
        ([("b", 1, "old"), ("b", 2, "new")], "new", False),
        ([("b", 1, "old", "then"), ("b", 1, "old", "then")], "now", True),
        ([("b", 1, "old", "then"), ("b", 1, "old", "now")], "old", False),
        ([("b", 1, "old"), ("c", 2, "older")], "now", True),
    ],
)
def test_what_may_be_an_old_backup_is_held_until_someone_acts(orders, running, held):
    saved, refusal = apply_order(None, assign("a", 5, "now"))
    for order in orders:
        saved, refusal = apply_order(saved, assign(*order))

    assert saved.desired.spec.values == {"v": running}
    assert (refusal and refusal.fault.reason) == ("HeldAfterRestore" if held else None)
