"""Counts the scored, skipped, failed and refused items by group, and finds groups that lost too many to compare."""

import collections
import dataclasses
import enum
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from fairjax import notices
from fairjax.data.rounds import FEWEST_IN_A_GROUP
from fairjax.errors import InputError
from fairjax.evals.validity import View, seen_as
from fairjax.scoring.reply import Failure, Fault
from fairjax.stats.reasons import Cause, Reason

Item = dict[str, Any]
_MOST_LOST = 0.5  # of a group's items
_MOST_EXCESS_LOSS = 0.1  # a group's share of lost items minus that of the other items
_LEVEL = 0.01


class Status(enum.StrEnum):
    SCORED = "scored"
    SKIPPED = "skipped"  # the protocol cannot score it
    FAILED = "failed"  # a server or a function gave no usable reply
    REFUSED = "refused"
    TRUNCATED = "truncated"  # it was scored, but on a text that was cut to fit the model


Tally = collections.Counter[Status]


def failed(failure: Failure) -> Item:
    """Returns the fields of an item that failed."""
    return {"skipped": "it failed", "failure": {"cause": failure.cause.value, "detail": failure.detail}}


def usual_status(item: Item, group: str | None = None) -> Status:
    if "failure" in item:
        return Status.FAILED
    return Status.SKIPPED if item.get("skipped") else Status.TRUNCATED if item.get("truncated") else Status.SCORED


def covers(figure: str, group: str) -> bool:
    """An overall figure depends on every group, and a subgroup's on its own."""
    return "/" not in figure or figure.endswith(f"/{group}")


@dataclasses.dataclass(frozen=True)
class Accounting:
    """Says how an eval's items fall into groups, and which figures depend on each group."""

    groups: Callable[[Item], Iterable[str]] = lambda item: ()
    status: Callable[[Item, str | None], Status] = usual_status  # for one of its groups, or for None overall
    losses: tuple[Status, ...] = (Status.FAILED,)  # the items that the model itself loses
    depends: Callable[[str, str], bool] = covers  # whether a figure needs a group's items
    counts_filtered: Callable[[str], bool] = lambda figure: False  # whether it takes a filtered reply for a refusal


def by_field(key: str) -> Accounting:
    return Accounting(lambda item: [item[key]] if item.get(key) else [])


@dataclasses.dataclass
class Accounts:
    total: Tally
    groups: dict[str, Tally]
    # How many items failed of each cause, by group. The key "" has those of all groups.
    causes: dict[str, collections.Counter[str]] = dataclasses.field(default_factory=dict)

    @property
    def small_groups(self) -> set[str]:
        """Names the groups of which a run in rounds has drawn every item, with and without their column."""
        small = [group for group, tally in self.groups.items() if tally.total() < FEWEST_IN_A_GROUP]
        return {*small, *(group.partition("/")[2] or group for group in small)}

    def as_json(self) -> dict[str, Any]:
        def counts(tally: Tally) -> dict[str, int]:
            return {status.value: tally[status] for status in Status}

        groups = {name: counts(tally) for name, tally in self.groups.items()}
        return {"total": counts(self.total), "groups": groups} | ({"causes": self.causes} if self.causes else {})


def count(items: Iterable[Item], accounting: Accounting) -> Accounts:
    total, groups = Tally(), collections.defaultdict[str, Tally](Tally)
    causes = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    for item in items:
        for group in ("", *accounting.groups(item)) if "failure" in item else ():
            causes[group][item["failure"]["cause"]] += 1
        total[accounting.status(item, None)] += 1
        for group in accounting.groups(item):
            groups[group][accounting.status(item, group)] += 1
    return Accounts(total, dict(sorted(groups.items())), dict(sorted(causes.items())))


def report_failures(items: Sequence[Item], model: str) -> None:
    """Says for each cause how many items failed, with the first one's detail. It is an error if all did."""
    counts, details = collections.Counter[str](), dict[str, str]()
    for item in items:
        if failure := item.get("failure"):
            counts[failure["cause"]] += 1
            details.setdefault(failure["cause"], failure["detail"])
    messages = [f"Failed as {cause}: {count:,}. {details[cause]}" for cause, count in counts.most_common()]
    if counts.total() == len(items):
        raise InputError(f"Every item failed: {model} gave no usable reply. {' '.join(messages)}")
    for message in messages:
        notices.add(message)


def _has_lost_more(lost: int, size: int, all_lost: int, all_items: int) -> bool:
    """Says whether a group lost clearly more of its items than the rest did, by Fisher's exact test."""
    if size == all_items or lost / size - (all_lost - lost) / (all_items - size) <= _MOST_EXCESS_LOSS:
        return False
    from scipy import stats  # slow to import

    return bool(stats.hypergeom.sf(lost - 1, all_items, max(lost, all_lost), size) < _LEVEL)


def as_refusals(reason: Reason, accounts: Accounts, group: str) -> Reason:
    """Restates the reason for a figure that counts filtered replies. A group that lost only those has refused."""
    is_filtered = set(accounts.causes.get(group, ())) == {Fault.FILTERED}
    return dataclasses.replace(reason, cause=Cause.REFUSALS) if is_filtered else reason


def lost_groups(accounts: Accounts, accounting: Accounting, view: View = View.AS_MEASURED) -> dict[str, Reason]:
    """Finds the groups whose remaining items may not represent them, with the worst first."""

    def lost(tally: Tally, statuses: Iterable[Status] = accounting.losses) -> int:
        return sum(tally[status] for status in statuses)

    gone = [status for status in Status if status in (*accounting.losses, Status.SKIPPED)]
    reasons = {}
    for group, tally in sorted(accounts.groups.items(), key=lambda pair: -lost(pair[1]) / pair[1].total()):
        size = tally.total()
        own_view = view if size >= FEWEST_IN_A_GROUP else View.AS_MEASURED
        is_mostly_gone = seen_as(own_view, lost(tally, gone) / size, size) > _MOST_LOST
        own_losses = lost(tally) and round(size * seen_as(own_view, lost(tally) / size, size))
        all_losses = lost(accounts.total) - lost(tally) + own_losses
        if is_mostly_gone or _has_lost_more(own_losses, size, all_losses, accounts.total.total()):
            how = ", ".join(f"{tally[status]:,} {status}" for status in gone if tally[status])
            if causes := accounts.causes.get(group):
                how += f": {', '.join(causes)}"
            message = f"the group {group} lost {lost(tally, gone):,} of its {size:,} items ({how})"
            reasons[group] = Reason(Cause.LOST_GROUP, message)
    return reasons
