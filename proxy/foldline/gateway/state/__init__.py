"""What the gateway keeps about a conversation between requests, in the store and in this replica's memory.

| Module | |
|---|---|
| `state` | The way in. It loads before a request is planned, and commits the plan's writes afterwards. |
| `checkpoints`, `summaries` | Finding and saving each of these. |
| `served_requests` | Which checkpoint this replica gave to recent requests, so that a search can be short. |
| `borrowing` | Storing a long text once, although many checkpoints hold it. |
| `keys`, `audience` | The store's keys, and which end users may read a record. |
| `earlier_releases` | Finding a record under the key that an earlier release gave it. |
| `leases` | Which request may have the next summary written. |
| `client_edits`, `rewrites` | Noticing a client that changes its latest messages, or its oldest ones. |
| `conversation_store`, `local_copies` | The access to the store, and this replica's copies of records. |
"""
