from approvals.models import Grant


def grant(world, length, **more):
    call = world.waiting_call(**more)
    assert world.decider.decide(call, "allow", grant=length).status_code == 200
    world.api.ended(call)
    return Grant.objects.get(approval=call["approval"]["id"])
