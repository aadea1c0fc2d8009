"""A router of one's own: kvsim run scenario.yaml --plugin sticky.py"""

import kvsim


@kvsim.register_router("sticky")
class Sticky:
    """The replica that has most of the prompt cached, among those that are not far behind."""

    def __init__(self, slack=8):
        self.slack = slack

    def choose(self, request, replicas):
        most = min(replica.in_flight for replica in replicas) + self.slack
        near = [replica for replica in replicas if replica.in_flight <= most]
        return max(near, key=lambda replica: (replica.cached_tokens, -replica.in_flight))
