"""Any agent that speaks the Agent Client Protocol. `known` and `launch` do not load its slow SDK."""
