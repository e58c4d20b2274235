"""The gRPC server that agents dial: enrolment, sessions, and checks on what agents send."""
