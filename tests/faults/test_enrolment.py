"""Enrolment tokens, and which agents may open a session."""

import json
from collections import Counter

import grpc
import pytest

from helmspoke_core import pki
from helmspoke_core.token import Token
from tests.faults.scripted_agent import ScriptedAgent, enrolment_port, wait_until_seen


def refusal(enrol, key, **changes):
    with pytest.raises(grpc.RpcError) as raised:
        enrol(key, **changes)
    return f"{raised.value.code().name}: {raised.value.details()}"


def test_a_token_is_stored_hashed_and_works_once_but_the_same_key_may_ask_again(lab, token):
    key = pki.new_key()
    with enrolment_port(token) as enrol:
        assert "not known" in refusal(enrol, key, secret="wrong")
        assert "not known" in refusal(enrol, key, cluster="east")
        assert "INVALID_ARGUMENT" in refusal(enrol, key, csr=b"not a request")
        first, again = enrol(key), enrol(key)
        assert "has been used" in refusal(enrol, pki.new_key())
        assert "has been used" in refusal(enrol, key, cluster_uid="another")

    assert pki.Identity.of(first.certificate) == pki.Identity.of(again.certificate)
    stored = json.dumps(lab.home.get("TargetCluster", token.cluster))
    assert token.id in stored
    assert token.secret not in stored + lab.sandbox.processes.log("hub").read_text()


def test_a_token_expires_and_a_newer_one_voids_it(lab, fleet, token):
    brief = Token.decode(fleet.helmspoke("cluster", "token", token.cluster, "--ttl=1ms").stdout)
    wait_until_seen(lab, token.cluster)

    with enrolment_port(token) as enrol:
        assert "not known" in refusal(enrol, pki.new_key())
        assert "has expired" in refusal(enrol, pki.new_key(), secret=brief.secret)


def test_a_new_enrolment_or_a_removal_closes_a_live_stream(lab, scripted):
    with scripted.session() as session:
        session.welcomed()
        token = Token.decode(lab.sandbox.new_token(scripted.cluster))
        wait_until_seen(lab, token.cluster)
        successor = ScriptedAgent(token)
        session.ended()
    with scripted.session() as session:
        assert "not the one enrolled" in session.ended()

    with successor.session() as session:
        session.welcomed()
        lab.home.delete("TargetCluster", token.cluster)
        session.ended()
    with successor.session() as session:
        assert "not the one enrolled" in session.ended()


def test_a_session_needs_the_enrolled_cluster_a_known_protocol_and_a_certificate(scripted):
    with scripted.session(cluster_uid="rebuilt") as session:
        assert "kube-system UID differs" in session.ended()
    with scripted.session(protocol=0) as session:
        assert "upgrade the agent" in session.ended()
    with scripted.session(protocol=99) as session:
        assert session.welcomed().heard[0].welcome.protocol == 1

    scripted.key = scripted.certificate = None
    with scripted.session() as session:
        assert session.ended().startswith("UNAVAILABLE")


def test_wrong_tokens_are_rate_limited_and_lock_no_right_one_out(token):
    key = pki.new_key()
    with enrolment_port(token) as enrol:
        codes = Counter(refusal(enrol, key, secret="wrong").partition(":")[0] for _ in range(200))
        assert codes["RESOURCE_EXHAUSTED"] > codes["PERMISSION_DENIED"] > 0
        assert enrol(key).certificate
        with pytest.raises(grpc.RpcError, match="too many attempts"):
            for _ in range(200):
                enrol(key)
