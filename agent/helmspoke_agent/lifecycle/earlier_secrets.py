"""Lets the redactor learn the values of earlier Helm revisions, which errors may still quote."""

from collections.abc import Sequence

from helmspoke_agent.lifecycle.context import ReleaseContext
from helmspoke_agent.ownership.revision_labels import may_hold_secrets, one_for_each_inputs
from helmspoke_agent.redaction.secrets import Secrets, values_no_longer_set
from helmspoke_core.api.base import Json
from helmspoke_helm.offload import off_loop_if_large
from helmspoke_helm.storage.history import History


async def learn_secrets(
    secrets: Secrets, history: History, values: Json, read_now: Sequence[object]
) -> None:
    """Learn what was read from Secrets: now, and perhaps for the revisions that were read."""
    earlier = []
    if with_secrets := [record for record in history if may_hold_secrets(record)]:
        size = sum(record.size for record in with_secrets)
        configs = [record.config for record in with_secrets]
        earlier = await off_loop_if_large(size, values_no_longer_set, configs, values)
    await secrets.learn("values", [*read_now, *earlier])


async def learn_older_secrets(context: ReleaseContext, history: History, values: Json) -> None:
    """Learn the values of the unread revisions that may have had a Secret among their inputs.

    Call this before Helm runs. Such a value can live on in an object that the chart keeps or looks
    up, and so reach Helm's errors.
    """
    entries = one_for_each_inputs(filter(may_hold_secrets, history.unread))
    configs, size = [], 0
    async for record in context.target.history_reader().within_budget(entries, skip_damaged=True):
        configs.append(record.config)
        size += record.size
    older = await off_loop_if_large(size, values_no_longer_set, configs, values) if configs else []
    await context.secrets.learn("older values", older)
