"""The HelmRelease controller: what to send to a release's agent, and what its status says.

controller.py applies what plan.py and deletion.py decide.
"""
