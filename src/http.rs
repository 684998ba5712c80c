//! HTTP requests with time-outs and bounded retries.
