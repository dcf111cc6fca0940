"""For tests of promise 6: reads that remember their tags."""

from treering import errors


class Cached:
    def __init__(self, client, read):
        self._client, self._read = client, read
        reads = client.reads()
        self.result = read(reads)
        self.position, self.tags = reads.position, set(reads.cache_tags)

    def was_flushed(self):
        """Once the worker has caught up."""
        flushes = self._client.flushes(after_position=self.position, follow=False)
        return any(self.tags.intersection(each.tags) for each in flushes)

    def is_stale(self):
        try:
            return self._read(self._client.reads()) != self.result
        except (errors.WorkspaceDoesNotExist, errors.InvalidArgumentException):
            return True


def flushes_after(client, position):
    return {tag for x in client.flushes(after_position=position, follow=False) for tag in x.tags}


def last_sequence(client):
    return max(each.sequence for each in client.flushes(after_sequence=0, follow=False))
