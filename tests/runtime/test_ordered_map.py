from glove_ooc.runtime.execution import Runtime


def test_no_item_is_drawn_beyond_one_that_fills_the_room():
    sizes, drawn = [1, 1, 1, 100, 1, 1], []
    results = Runtime(100, 2).map(lambda size: -size, (drawn.append(size) or size for size in sizes), int)
    assert [(result, len(drawn)) for result in results] == [(-1, 4)] * 3 + [(-100, 4)] + [(-1, 6)] * 2
