"""A small CRM as a real MCP server. Its data lives in memory and starts afresh each time."""

from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from pydantic import Field

READS = ToolAnnotations(read_only_hint=True)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False)
CustomerId = Annotated[str, Field(description="A customer's id, such as C-100.")]


def build() -> MCPServer:
    server = MCPServer("Sample CRM", log_level="WARNING")
    customers: dict[str, dict[str, Any]] = {
        id: {"id": id, "name": name, "plan": plan, "paid": paid, "notes": []}
        for id, name, plan, paid in [
            ("C-100", "Example Bakery", "starter", 240.0),
            ("C-101", "Example Freight", "business", 5400.0),
            ("C-102", "Sample Clinic", "business", 1980.0),
        ]
    }

    def customer(customer_id: str) -> dict[str, Any]:
        if customer_id not in customers:
            raise ToolError(f"There is no customer {customer_id}.")
        return customers[customer_id]

    @server.tool(annotations=READS)
    async def search_customers(query: str = "") -> dict[str, Any]:
        """Find customers by part of their name."""
        return {"customers": [c for c in customers.values() if query.lower() in c["name"].lower()]}

    @server.tool(annotations=READS)
    async def get_customer(customer_id: CustomerId) -> dict[str, Any]:
        """Read one customer, with their notes."""
        return customer(customer_id)

    @server.tool(annotations=ADDS)
    async def add_note(customer_id: CustomerId, text: str) -> dict[str, Any]:
        """Add a note to a customer's record."""
        customer(customer_id)["notes"].append(text)
        return customer(customer_id)

    @server.tool()
    async def refund(
        customer_id: CustomerId, amount: Annotated[float, Field(gt=0)], reason: str
    ) -> dict[str, Any]:
        """Pay money back to a customer."""
        record = customer(customer_id)
        if amount > record["paid"]:
            raise ToolError(f"The customer has paid only {record['paid']:.2f}.")
        record["paid"] -= amount
        record["notes"].append(f"Refunded {amount:.2f}: {reason}")
        return record

    @server.tool()
    async def delete_customer(customer_id: CustomerId) -> dict[str, Any]:
        """Delete a customer and all their notes, for good."""
        return customers.pop(customer(customer_id)["id"])

    return server
