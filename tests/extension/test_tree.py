from hypothesis import given
from hypothesis import strategies as st

from weightlint.ide.views import TreeQuery
from weightlint.ide.views.tree import Column, Tree

COUNT = Column("Keys", 4, lambda key: "1", lambda keys: str(len(keys)))
PARTS = st.sampled_from(["0", "1", "2", "3", "10", "01", "a", "b", "c0", "c1", "c2", "c3", "", "*", "٣"])
KEYS = st.dictionaries(st.lists(PARTS, min_size=1, max_size=4).map(".".join), st.booleans(), max_size=60)


def drawn(keys, **query):
    rows = Tree(keys if isinstance(keys, dict) else dict.fromkeys(keys)).page(TreeQuery(**query)).rows
    return [f"{'  ' * row.depth}{row.label} {row.repeats or ''}".rstrip() for row in rows]


def blocks(numbers, shape=1):
    return {f"layers.{number}.{name}.weight": shape for number in numbers for name in ("q", "v")}


def test_repeated_blocks_fold():
    assert drawn(blocks(range(32))) == ["layers.0…31 ×32", "  q.weight ×32", "  v.weight ×32"]


def test_a_block_that_differs_or_is_missing_breaks_the_fold():
    keys = blocks([0, 1, 2, 3, 4, 6, 7]) | blocks([2], shape=2)
    assert drawn(keys, open_all=False, opened={"/layers.": True}) == [
        "layers",
        "  0…1 ×2",
        "  2",
        "  3…4 ×2",
        "  6…7 ×2",
    ]


def test_numbers_inside_names_fold_too():
    keys = [f"lora_te_layers_{number}_fc.alpha" for number in range(12)] + ["conv1.bias", "conv2.bias"]
    assert drawn(keys) == ["lora_te_layers_0…11_fc.alpha ×12", "conv1.bias", "conv2.bias"]


def test_blocks_are_in_order_of_number_though_the_file_sorts_them_as_text():
    assert drawn(sorted(f"h.{number}" for number in (1, 2, 10)), fold=False) == ["h", "  1", "  2", "  10"]


def test_a_key_may_also_be_the_start_of_others():
    assert drawn(["weight", "weight.absmax", "weight.map"]) == ["weight", "weight", "  absmax", "  map"]


def test_the_filter_takes_words_and_globs_in_any_case():
    keys = blocks(range(12))
    assert drawn(keys, filter="V.W .11.") == ["layers.11.v.weight"]
    assert drawn(keys, filter="s.1?.q") == ["layers.10…11.q.weight ×2"]
    assert Tree(keys).page(TreeQuery(filter="[nothing")).note == "0 of 24 keys"


def test_sorting_gives_a_flat_list_with_the_unknown_last():
    sizes = {"a.x": 2, "a.y": None, "b": 3, "c": 1}
    page = Tree(sizes).page(TreeQuery(sort="Size", descending=True), [Column("Size", 4, str, order=sizes.get)])
    assert [row.label for row in page.rows] == ["b", "a.x", "c", "a.y"]


def test_a_closed_group_shows_the_gravest_tone_within():
    tones = {"a.x": "good", "a.y": "error", "b.x": "good", "b.y": None, "c.x": "good", "c.y": "good"}
    rows = Tree(tones).page(TreeQuery(open_all=False), tone=tones.get).rows
    assert [row.tone for row in rows] == ["error", None, "good"]


def test_control_characters_and_endless_dots_stay_text():
    assert drawn(["a\n\u202e"]) == ["a\\n\\u202e"]
    assert drawn(["a." * 5000 + "b"]) == ["a." * 5000 + "b"]


@given(KEYS)
def test_an_unfolded_tree_shows_each_key_once(keys):
    rows = Tree(keys).page(TreeQuery(count=1000, fold=False, open_all=True)).rows
    assert sorted(row.key for row in rows if row.open is None) == sorted(keys)
    assert len({row.id for row in rows}) == len(rows)


@given(KEYS)
def test_a_folded_tree_accounts_for_every_key(keys):
    rows = Tree(keys).page(TreeQuery(count=1000, open_all=True), [COUNT]).rows
    assert sum(int(row.cells[0]) for row in rows if row.open is None) == len(keys)
    assert sum(int(row.cells[0]) for row in rows if row.depth == 0) == len(keys)


@given(KEYS, st.integers(-5, 100), st.integers(1, 20))
def test_a_page_is_a_stretch_of_the_whole(keys, start, count):
    tree = Tree(keys)
    whole, page = tree.page(TreeQuery(count=1000)), tree.page(TreeQuery(start=start, count=count))
    assert page.total == len(whole.rows)
    assert page.rows == whole.rows[page.start : page.start + count]
    assert len(page.rows) == min(count, page.total)
