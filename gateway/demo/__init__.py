"""What `tiergate demo` runs beside the gateway: a pretend shop, and a scripted agent."""
