"""`check` on a tiny save of every model type in the installed transformers: sound, and then with one planted fault.

    python scripts/sweep_model_types.py [--sample N] [--seed N] [--keep FOLDER] [MODEL_TYPE...]

It exits 1 if a sound save gets a warning, or if fewer than 95% of the faults are found. Wherever `check` disagrees
with how a folder was made, the real `from_pretrained` decides.
"""

import argparse
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import weightlint
from support import planted_faults, tiny_models
from weightlint.records import serious
from weightlint.soundness.examination import examine
from weightlint.soundness.verdict import GLANCE

LEAST_FOUND = 0.95


def sweep_one(model_type: str, home: Path, seed: int) -> list[tuple[str, str]]:
    """What became of its sound save and of its faulty one, each as a result and a detail."""
    sound = home / model_type
    if not (sound / "config.json").exists() and (reason := tiny_models.save(model_type, sound)):
        return [("not built", reason)]
    # The first look comes before any build, and so stands for a machine without torch.
    by_headers = serious(examine(sound, GLANCE).findings)
    report = weightlint.check(sound)
    if alarms := serious(report.findings) or by_headers:
        if trouble := planted_faults.trouble_in_loading(sound):
            return [("not loaded by transformers either", trouble)]
        return [("FALSE ALARM", alarms[0].message)]
    (load,) = report.loads
    results = [("sound by the library", "") if load.model else ("sound by headers", load.reason)]

    with tempfile.TemporaryDirectory() as scratch:
        faulty = Path(shutil.copytree(sound, Path(scratch) / "model"))
        fault = planted_faults.plant_any(faulty, random.Random(f"{seed} {model_type}"))
        findings = serious(weightlint.check(faulty).findings)
        if any(finding.code in fault.codes for finding in findings):
            results.append(("found", fault.name))
        elif findings:
            results.append(("found with another cause", f"{fault.name}: {findings[0].message}"))
        elif fault.spoils_only_values or planted_faults.trouble_in_loading(faulty):
            results.append(("MISSED", fault.name))
        else:
            results.append(("harmless", fault.name))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model_types", nargs="*", metavar="MODEL_TYPE")
    parser.add_argument("--sample", type=int, help="only so many model types")
    parser.add_argument("--seed", type=int, default=0, help="chooses the sample and the faults")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the sound saves for the next sweep")
    options = parser.parse_args()
    model_types = options.model_types or tiny_models.model_types()
    if options.sample:
        model_types = sorted(random.Random(options.seed).sample(model_types, options.sample))

    totals: Counter[str] = Counter()
    for model_type in model_types:
        with tempfile.TemporaryDirectory() as scratch:
            for result, detail in sweep_one(model_type, options.keep or Path(scratch), options.seed):
                totals[result] += 1
                print(f"{model_type}: {result}{detail and f' ({detail})'}", flush=True)
    print(", ".join(f"{count} {result}" for result, count in totals.most_common()))
    found = totals["found"] + totals["found with another cause"]
    return int(totals["FALSE ALARM"] > 0 or found < LEAST_FOUND * (found + totals["MISSED"]))


if __name__ == "__main__":
    sys.exit(main())
