"""The one runtime for users' code. Every kind of extension point is built from these parts.

loading         imports what the configuration names, builds it, and finds slips before it runs
calling         `UsersCode.call`: names a call in status, times and counts it, words its failure
code_thread     a thread for such calls, which is abandoned when one outlasts its timeout
child_process   a process for such calls, which is ended instead; it runs `child_program`,
                and `child_messages` has what the two say to each other
tasks           a supervised background thread, which outlives its failures
backoff         how long to pause after them
waiting         how a thread or coroutine waits until there is something to do
vitals          a service's tasks and calls, for health, status and metrics

To add a kind: give it a `CodeKind` (treering/model/subscriptions.py) and settings that derive from
`CodeSettings` (config/settings.py), build it with its `Component`, and call it through the
`UsersCode` that the component gives, on a `CodeThread` or in a `ChildProcess`. What is left for the
feature's own folder is when the code runs, and what its failure undoes.
"""
