"""A payment tool that a finance team decides on, on a running gateway."""

SCHEMA = {
    "type": "object",
    "properties": {"to": {"type": "string"}, "amount": {"type": "integer"}},
}
LARGE = {"when": "money.amount > 1000", "then": "hold", "approvers": {"count": 2}}
ROOMY = {"max_calls_per_run": 1000, "max_calls_per_minute": 1000}


class Finance:
    """Above 100 a payment needs one of the group, above 1,000 two. Above 5,000 it is refused."""

    def __init__(self, project):
        self.project = project
        self.fay, self.gus, self.hal = map(self.member, ("fay", "gus", "hal"))

    def member(self, sub, groups=("finance",), **claims):
        return self.project.token(sub, "approver", groups=groups, **claims)

    async def register(self, **fields):
        usual = {
            "input_schema": SCHEMA,
            "spend": {"amount": "/amount", "approve_above": 100, "max_per_call": 5000},
            "approvers": {"group": "finance"},
            "rules": {"large": LARGE},
            "policy": ROOMY,
        }
        await self.project.tool("pay", "financial", **usual | fields)
        return self

    async def pay(self, to, amount, **options):
        return await self.project.call("pay", {"to": to, "amount": amount}, **options)

    async def approve(self, held, token=None, **body):
        return await self.project.decide(held, "approve", token=token or self.fay, **body)

    @property
    def paid(self):
        return [
            (each.json["to"], each.json["amount"]) for each in self.project.upstream.seen("/pay")
        ]
