"""`dependsOn[].healthy` and `readyExpr` on real clusters."""

import pytest

SAME_VERSION = "dep.spec.values.version == self.spec.values.version"


@pytest.mark.concurrent
def test_a_change_waits_until_its_expression_is_true(fleet):
    def dependent(name, expression):
        entry = {"name": "db", "readyExpr": expression}
        return fleet.release(name, "east", dependsOn=[entry], values={"version": 1})

    db = fleet.release("db", "east", values={"version": 1})
    web = dependent("web", SAME_VERSION)
    late = dependent("late", "dep.status.history[1].status == 'superseded'")
    bad = dependent("bad", "dep.spec.values.version")

    web.ready().patch(values={"version": 2}).wait("DependencyNotReady", "readyExpr is false")
    late.wait("DependencyNotReady", "an index is outside its list")
    bad.wait("InvalidCELExpression", "dependsOn[0].readyExpr", "not true or false")
    assert web.reconcile().echoed() == {"version": 1}

    db.patch(values={"version": 2})

    web.echoes({"version": 2}).ready()
    late.ready()
    assert bad.revisions() == []
    web.patch(dependsOn=[{"name": "db", "readyExpr": "1 +"}]).wait("InvalidCELExpression", "syntax")
    web.patch(dependsOn=[{"name": "db", "readyExpr": "false"}]).ready()
    assert web.statuses() == ["superseded", "deployed"]


@pytest.mark.concurrent
def test_a_change_waits_until_its_dependency_is_healthy(fleet):
    db = fleet.release("db", "east", values={"workload": "ready"})
    fleet.release("blind", "east", health={"disabled": True})
    web = fleet.release("web", "east", dependsOn=[{"name": "db", "healthy": True}], values={"v": 1})
    never = fleet.release("never", "east", dependsOn=[{"name": "blind", "healthy": True}])
    web.ready()

    db.target.set_outcome("db", "fail")
    db.wait_condition("Healthy", "False")

    assert web.reconcile().condition()["status"] == "True"
    web.patch(values={"v": 2}).wait("DependencyNotReady", "is Ready but not Healthy")
    assert web.reconcile().echoed() == {"v": 1}
    never.wait("DependencyNotReady", "health.disabled")
    db.target.set_outcome("db", "ready")
    web.echoes({"v": 2}).ready()
