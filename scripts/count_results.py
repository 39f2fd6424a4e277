"""count_results.py FOLDER: totals the JUnit reports of a test run, with skip reasons.

CTest counts a pytest file as one test, so pytest's own report for that file is counted
instead.
"""

import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def skip_reason(case: ElementTree.Element, skipped: ElementTree.Element) -> str:
    """GoogleTest prints the reason to stdout; pytest stores it in the report."""
    printed = re.search(r": Skipped\n(.+)", case.findtext("system-out", ""))
    return printed[1] if printed else skipped.get("message", "no reason given")


def main(folder: Path) -> None:
    passed = failed = 0
    skips: Counter[str] = Counter()
    for report in folder.glob("*.xml"):
        for case in ElementTree.parse(report).iter("testcase"):
            if report.stem == "ctest" and (folder / f"{case.get('name')}.xml").exists():
                continue
            skipped = case.find("skipped")
            if skipped is not None:
                skips[skip_reason(case, skipped)] += 1
            elif case.find("failure") is None and case.find("error") is None:
                passed += 1
            else:
                failed += 1
    print(f"\n{passed} passed, {failed} failed, {sum(skips.values())} skipped")
    for reason, count in skips.most_common():
        print(f"{count:6} skipped: {reason[:120]}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
