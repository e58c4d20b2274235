"""The standard gRPC health check, for load balancers and for `grpc_health_probe`.

A hub listens only when it is the leader and its caches are full, so the answer is always SERVING.
`Watch` is not served: it would never report a change, and anyone could keep it open on the
enrolment port.
"""

import grpc
from grpc_health.v1 import health_pb2 as pb

from helmspoke_proto.v1 import hub_pb2


def add_health(server: grpc.aio.Server, service: str) -> None:
    known = ("", hub_pb2.DESCRIPTOR.services_by_name[service].full_name)

    async def check(
        request: pb.HealthCheckRequest, context: grpc.aio.ServicerContext[object, object]
    ) -> pb.HealthCheckResponse:
        if request.service not in known:
            await context.abort(grpc.StatusCode.NOT_FOUND, f"this port serves {known[1]}")
        return pb.HealthCheckResponse(status=pb.HealthCheckResponse.SERVING)

    handler = grpc.unary_unary_rpc_method_handler(
        check, pb.HealthCheckRequest.FromString, pb.HealthCheckResponse.SerializeToString
    )
    handlers = grpc.method_handlers_generic_handler("grpc.health.v1.Health", {"Check": handler})
    server.add_generic_rpc_handlers([handlers])
