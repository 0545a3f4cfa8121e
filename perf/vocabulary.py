"""A cold 20-class build against the paper's prompts asked one `generate` call at a time."""

import random
import resource
import statistics
import tempfile
import time
from itertools import combinations

import torch

from concepts.benchmark import load_benchmark
from concepts.llm.options import LlmOptions
from concepts.vocabulary import load_vocabulary
from owod_common.command import run
from perf.jobs import result_of

SAMPLE = 3
# The questions of IPOW's appendix F, with the classes and a form for the answer added.
PAIR_PROMPTS = (
    "Between the following two object classes, identify ONE most discriminative visual "
    "attribute that strictly differentiates them. Classes: {0}, {1}. "
    'Answer as JSON: {{"attribute": ..., "has_it": ...}}',
    "List at least 5 shared visual attributes that BOTH categories have. "
    "Categories: {0}, {1}. Answer as a JSON list.",
)
INVERSION = (
    "Which of these classes possess the attribute '{0}'? Classes: {1}. Answer as a JSON list."
)


def seconds(module: str, *arguments: object) -> tuple[float, dict]:
    start = time.perf_counter()
    result = result_of(module, *arguments)
    return time.perf_counter() - start, result


def main(model: str | None = None) -> None:
    """Print the cold and the cached time, the peak memory, and the estimate for the baseline."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [
            "--cache",
            f"{folder}/cache",
            "--out",
            folder,
            *(["--model", model] if model else []),
        ]
        cold, built = seconds("concepts.build", *flags)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
        print(f"cold build: {cold:.0f} s, {built['llm_calls']} questions, peak {peak:.1f} GB")
        path = built["path"]
        for module, arguments in (("build", flags), ("show", [path]), ("diff", [path, path])):
            print(f"cached {module}: {seconds(f'concepts.{module}', *arguments)[0]:.2f} s")
        vocabulary = load_vocabulary(path).vocabulary

    llm = LlmOptions(model=model).oracle().backend.model  # type: ignore[attr-defined]

    @torch.inference_mode()
    def asked(text: str) -> float:
        start = time.perf_counter()
        inputs = llm.tokenizer.apply_chat_template(
            [{"role": "user", "content": text}], add_generation_prompt=True, return_tensors="pt"
        )
        llm.model.generate(**inputs.to(llm.model.device), max_new_tokens=128, do_sample=False)
        return time.perf_counter() - start

    classes, chance = load_benchmark("m-owodb").known(1), random.Random(0)
    pairs, attributes = (
        list(combinations(classes, 2)),
        [concept.text for concept in vocabulary.shared],
    )
    llm.model.generate(
        torch.tensor([[1]], device=llm.model.device), max_new_tokens=2
    )  # pages the weights in
    per_pair = sum(
        statistics.mean(asked(p.format(*pair)) for pair in chance.sample(pairs, SAMPLE))
        for p in PAIR_PROMPTS
    )
    per_attribute = statistics.mean(
        asked(INVERSION.format(a, ", ".join(classes))) for a in chance.sample(attributes, SAMPLE)
    )
    # Algorithm 2 inverts every attribute of every pair. Counting only K favours the baseline.
    baseline = len(pairs) * per_pair + 100 * per_attribute
    print(
        f"baseline: {per_pair:.1f} s a pair, {per_attribute:.1f} s an inversion; {baseline:.0f} s"
    )
    print(f"ratio: {baseline / cold:.1f}")


if __name__ == "__main__":
    run(main)
