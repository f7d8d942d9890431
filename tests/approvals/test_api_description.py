"""What the API's own description says of approvals and grants, for generated clients."""

OPERATIONS = {  # Its request, its status and its answer.
    "list_approvals": (None, "200", "PaginatedApprovalList"),
    "list_allowed_approvals": (None, "200", "PaginatedApprovalList"),
    "get_approval": (None, "200", "Approval"),
    "take_back": (None, "200", "Approval"),
    "allow": ("Allow", "200", "Approval"),
    "deny": ("Decision", "200", "Approval"),
    "list_grants": (None, "200", "PaginatedGrantList"),
    "revoke_grant": (None, "204", None),
}


def name_of(body):
    if "content" not in body:
        return None
    return body["content"]["application/json"]["schema"]["$ref"].split("/")[-1]


def test_each_operation_has_its_name_its_request_and_its_answer(world):
    paths = world.api.get("schema").json()["paths"]
    described = {each["operationId"]: each for path in paths.values() for each in path.values()}
    for name, (request, status, answer) in OPERATIONS.items():
        found = described[name]
        bodies = found.get("requestBody", {}), found["responses"][status]
        assert tuple(map(name_of, bodies)) == (request, answer), name
