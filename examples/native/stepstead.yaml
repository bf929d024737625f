# Workflows may start machines through the Nexus endpoint "shop".
nexus:
  shop: {role: "arn:aws:iam::123456789012:role/checkout", unencrypted: true}

# The Lambda function "ship" is the workflow Ship.
functions:
  ship: {task-queue: shop, workflow: Ship, unencrypted: true}
