import json

from cannery.cdk import CallError, management, nat, update


@update
async def refresh() -> nat | None:
    try:
        response = await management.http_request("https://example.com/price")
    except CallError:
        return None
    return json.loads(response.body)["price"]
