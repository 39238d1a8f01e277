"""What is past a stated limit is refused, quickly and in little memory. What is at it works."""

import os
import pickle
import sys

import numpy as np
import pytest
from oracle import assert_same

import augpad
from augpad import Compose, RandomApply, RandomChoice, RandomHorizontalFlip, Views
from augpad.support._limits import MAX_DEPTH, MAX_STEPS, MAX_VIEW_DEPTH

GRID = np.arange(12).reshape(3, 4)
WRAPPERS = {
    "Compose": lambda step: Compose([step]),
    "RandomApply": lambda step: RandomApply([step], p=1),
    "RandomChoice": lambda step: RandomChoice([step]),
}


def nested(value, wrap, depth):
    for _ in range(depth):
        value = wrap(value)
    return value


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_steps_nest_up_to_the_limit(wrap):
    transform = nested(RandomHorizontalFlip(1), wrap, MAX_DEPTH)
    assert_same(pickle.loads(pickle.dumps(transform))(GRID), GRID[:, ::-1])
    assert repr(transform).count("[") == MAX_DEPTH
    with pytest.raises(ValueError, match=f"steps are nested more than {MAX_DEPTH} deep"):
        wrap(transform)


def test_views_nest_up_to_the_limit():
    inside = nested(augpad.Pad(1), lambda step: Views([step]), MAX_VIEW_DEPTH)
    in_turn = Compose([Views([Compose([])])] * MAX_VIEW_DEPTH + [augpad.Pad(1)])
    for transform in inside, in_turn:
        assert_same(nested(transform(GRID), lambda x: x[0], MAX_VIEW_DEPTH), np.pad(GRID, 1))
        with pytest.raises(ValueError, match=f"views of views more than {MAX_VIEW_DEPTH} deep"):
            Views([transform])


def test_steps_add_up_to_the_limit():
    steps = [RandomHorizontalFlip(1)] * (MAX_STEPS - 1) + [augpad.Pad(1)]
    assert_same(Compose(steps)(GRID), np.pad(GRID[:, ::-1], 1))
    with pytest.raises(ValueError, match=f"more than {MAX_STEPS} steps"):
        Compose([*steps, augpad.Pad(1)])


@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: (x,), lambda x: {"x": x}])
def test_inputs_nest_up_to_the_limit(wrap, executor):
    flip, value = RandomHorizontalFlip(1), nested(GRID, wrap, MAX_DEPTH)
    assert repr(flip(value)) == repr(nested(GRID[:, ::-1], wrap, MAX_DEPTH))
    with pytest.raises(ValueError, match=f"inputs are nested more than {MAX_DEPTH} deep"):
        flip(wrap(value))


@pytest.mark.skipif(
    sys.platform != "linux" or "san" in os.environ.get("LD_PRELOAD", ""),
    reason="needs RLIMIT_AS, and room in it",
)
def test_what_would_never_end_is_refused_under_a_cap(python):
    code = """
        import itertools, resource
        import numpy as np, augpad
        from augpad import *

        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        image, flip = np.ones((8, 8, 3), "u1"), RandomHorizontalFlip()

        CHOICE = {"step": "RandomChoice"}

        def doubled(value, wrap):
            for _ in range(30):
                value = wrap([value, value])
            return value

        own_list, own_dict = [image], {"image": image}
        own_list.append(own_list)
        own_dict["self"] = own_dict
        flip(image=image, bboxes=[[1, 2, 3, 4]])  # so that C++ knows the form of the long table
        for line in '''
            flip(own_list)
            flip(own_dict)
            flip(image=image, other=own_dict)
            flip.sample(own_list)
            flip.sample(image).invert(own_list)
            flip(image, doubled([], list))
            flip(image=image, bboxes=[[1] * 10**6] * 10**6)
            Compose([Lambda(np.copy)])(own_dict)
            MixUp(num_classes=2)(image[None], own_list)
            next(iter(Loader([own_dict], batch_size=1, shuffle=False)))
            next(iter(Loader([(image, own_list)], batch_size=1, transform=flip)))
            Compose(itertools.repeat(flip))
            doubled(flip, Compose)
            doubled(flip, RandomChoice)
            doubled(flip, Views)
            Compose([Views([flip, flip])] * 30)
            Compose([Views([flip])] * 500)
            from_dict(doubled({"step": "Pad", "padding": 1}, lambda x: dict(CHOICE, transforms=x)))
            from_dict({"step": "Compose", "transforms": [{"step": "TenCrop", "size": 4}] * 9})
            Compose([TenCrop(4)] * 9)
            RandAugment(num_ops=10**9)(image)
            GaussianBlur(10**9 + 1)(image)
            Resize(2**40)(image)
            RandomRotation(9)(np.broadcast_to(image[:1, :1], (2**31, 2**30, 3)))
        '''.strip().splitlines():
            try:
                eval(line)
                print("accepted:", line)
            except (ValueError, RecursionError, MemoryError) as error:
                if type(error) is not ValueError or not any(
                    words in str(error) for words in ("limit", "must be", "too big")
                ):
                    print("unclear:", line, repr(error)[:200])
        print("done")
    """
    assert python(code=code, OPENBLAS_NUM_THREADS="1") == "done\n"
