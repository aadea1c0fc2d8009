"""From a forecast of users and context to nodes, orders and costs by month."""
