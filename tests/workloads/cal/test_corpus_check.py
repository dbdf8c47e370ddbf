"""`levada check` on the public corpus: LEVADA_CAL_CORPUS names a checkout of orcc/orc-apps at commit 2059de5."""

import re
from pathlib import Path

# These were not kept in step with the units of the RVC project that they import.
STALE = "Research/src/org/ietr/mpegh/part2/"
INVALID = {
    STALE + "common/DisplayYUVWithCrop.cal": "takes 10 arguments, not 9",
    STALE + "main/inter/InterPredictionChroma.cal": "unknown variable 'shift1'",
    STALE + "main/inter/InterPredictionLuma.cal": "unknown variable 'shift1'",
    STALE + "main/intra/IntraPredictionChroma.cal": "takes 8 arguments, not 7",
    STALE + "main/intra/IntraPredictionLuma.cal": "takes 8 arguments, not 7",
    STALE + "main/synParser/Algo_Parser.cal": "unknown variable 'NAL_IDR_W_DLP'",
    STALE + "main/synParser/Algo_Parser_FB.cal": "unknown variable 'NAL_IDR_W_DLP'",
    STALE + "main/synParser/Algo_Parser_main_FB.cal": "unknown variable 'NAL_IDR_W_DLP'",
    STALE + "main/tiles/Pre_Parser.cal": "unknown variable 'NAL_IDR_W_DLP'",
}
# Its project has no .classpath.
ROOTLESS = "StreamBlocks/src/rvc/org/sc29/wg11/common/Mgnt_Merger420.cal"
# What is wrong with each network that is refused, unless it uses one of the actors above.
BROKEN = r"there is no actor or network|has no (in|out)put|has no default, and was given no value"


def refusals(levada, corpus, pattern, count):
    paths = sorted(corpus.rglob(pattern))
    assert len(paths) == count
    outcomes = levada.json("check", *paths, status=1)["files"]
    return {str(Path(each["path"]).relative_to(corpus)): each["error"] for each in outcomes if not each["ok"]}


def test_every_valid_actor_and_unit_is_taken(levada, corpus):
    refused = refusals(levada, corpus, "*.cal", 1148)
    assert set(refused) == {*INVALID, ROOTLESS}
    assert [path for path, reason in INVALID.items() if reason not in refused[path]] == []
    levada.run("check", corpus / ROOTLESS, "-I", corpus / "RVC/src")


def test_a_network_is_refused_only_for_what_it_lacks(levada, corpus):
    refused = refusals(levada, corpus, "*.xdf", 575)
    assert len(refused) == 112
    reasons = "|".join([BROKEN, *map(re.escape, INVALID)])
    assert [error for error in refused.values() if not re.search(reasons, error.splitlines()[0])] == []
