import socket
from contextlib import closing

import pytest

from rtamt.live.audio_socket import BlockReceiver, BlockSender


def test_sender_full_socket_keeps_blocks_whole_and_in_order():
    blocks = [(bytes([index]) * 70_001, index, index / 2, index == 3) for index in range(40)]
    receiving_socket, sending_socket = socket.socketpair()
    with closing(BlockReceiver(receiving_socket)) as receiver:
        with sending_socket:
            sender = BlockSender(sending_socket)
            for block in blocks:  # far more than the socket holds
                sender.send_block(block)
            while len(receiver.blocks) < len(blocks):
                receiver.receive_blocks(1)
                sender.send_block((b"", 0, 0, False))
        assert list(receiver.blocks)[: len(blocks)] == blocks
        with pytest.raises(EOFError):
            for _ in range(100):
                receiver.receive_blocks(1)
