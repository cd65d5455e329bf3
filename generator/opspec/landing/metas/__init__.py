"""Self-contained Python metas for a checkout: made from the output rules, with nothing imported but torch."""
