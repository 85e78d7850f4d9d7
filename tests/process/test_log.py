import random
import re

from lanes.process.log import CappedLog, Mask


def test_the_log_is_the_same_however_the_output_is_cut_into_chunks(tmp_path):
    dice = random.Random(1)

    def word(most):
        return bytes(dice.choices(b"xyz", k=dice.randint(1, most)))

    for number in range(500):
        mask = Mask(word(6) for _ in range(3))
        chunks = [word(8) for _ in range(6)]
        with CappedLog(tmp_path / str(number), mask=mask) as log:
            for chunk in chunks:
                log.write(chunk)
        assert log.path.read_bytes() == mask.data(b"".join(chunks)), (mask.secrets, chunks)


def test_output_can_be_read_as_it_comes_and_only_by_its_owner(tmp_path):
    with CappedLog(tmp_path / "log", mask=Mask([b"hunter2hunter2"])) as log:
        log.write(b"key: hunter2")
        assert log.path.read_bytes() == b"key: "
        log.write(b"hunter2\n")
        assert log.path.read_bytes() == b"key: [masked]\n"
    assert log.path.stat().st_mode & 0o777 == 0o600


def test_a_capped_log_counts_what_it_leaves_out(tmp_path):
    output = b"".join(b"%d\n" % number for number in range(10_000))
    with CappedLog(tmp_path / "log", 4000) as log:
        for start in range(0, len(output), 333):
            log.write(output[start : start + 333])
    kept = log.path.read_bytes()
    head, count, tail = re.split(rb"\n\[lanes: (\d+) bytes of output left out\]\n", kept)
    assert len(kept) <= 4000
    assert output == head + output[len(head) : len(head) + int(count)] + tail
