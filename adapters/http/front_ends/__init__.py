"""The protocols of stock chat clients, as translations of one learner's stream."""
