"""The actions that the lifecycle can choose, and the steps that they share."""
