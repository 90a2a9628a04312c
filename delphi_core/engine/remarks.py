"""The line that each step of a panel leaves in its log."""

from delphi_core.engine.tracker import Remark
from delphi_core.estimates.standing import Standing
from delphi_core.formatting import amount, count, interval, number
from delphi_core.protocol.transcript import ReplyRecord


def on_reply(reply: ReplyRecord) -> Remark | None:
    if reply.status != "valid":
        return Remark(f"the reply is stored but not used: {reply.problem}", is_warning=True)
    if reply.estimate is None:
        return None
    low, estimate, high = (number(each, 6) for each in (reply.low, reply.estimate, reply.high))
    return Remark(f"low {low}, estimate {estimate}, high {high}")


def on_standing(standing: Standing) -> Remark:
    if standing.problem or not (result := standing.result):
        return Remark(f"no result yet: {standing.problem or f'it depends on {standing.blocker}'}")
    in_force = result.in_force
    source = "an override" if result.override_in_force else count(result.n_experts, "expert")
    return Remark(
        f"estimate {amount(in_force.estimate, result.unit)}, uncertainty (p05 to p95) "
        f"{interval(in_force.p05, in_force.p95)}, from {source}"
    )
