"""What the channels' options rely on gRPC for."""

from concurrent.futures import ThreadPoolExecutor

import grpc

from treering._wire.channels import open_channel


def test_clients_spread_over_the_addresses_of_one_name(request):
    addresses = []
    for name in (b"first", b"second"):
        method = grpc.unary_unary_rpc_method_handler(lambda *_, name=name: name)
        handler = grpc.method_handlers_generic_handler("Replica", {"Name": method})
        server = grpc.server(ThreadPoolExecutor(1), [handler])
        addresses.append(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
        server.start()
        request.addfinalizer(lambda server=server: server.stop(None))

    def replica_reached():
        with open_channel(f"ipv4:{','.join(addresses)}") as channel:
            return channel.unary_unary("/Replica/Name")(b"", timeout=30)

    assert {replica_reached() for _ in range(40)} == {b"first", b"second"}
