//! Why a request is refused, a job waits or a configuration is a trap.
