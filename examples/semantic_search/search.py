"""Semantic search with all-MiniLM-L6-v2 on the NPU, checked against the CPU.

Downloads the ONNX model (90 MB) from the Hugging Face Hub, and runs it as it is.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime as ort
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import hexkiln

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # as the model was trained
MIN_COSINE = 0.999

QUERY = "How do I make my battery last longer?"
SENTENCES = [
    "Bread needs yeast.",
    "Dimming the screen saves a phone a good deal of power.",
    "The night train to Vienna leaves from platform nine, shortly after ten.",
    "An octopus has three hearts: two pump blood through its gills, and one serves the rest.",
    "A signal processor multiplies small matrices for a fraction of the energy that a general "
    "processor would spend, which is why phones hand their neural networks to one whenever the "
    "software lets them.",
]


def embed(session: ort.InferenceSession, tokens: list[int]) -> NDArray[np.float32]:
    """The mean of the tokens' states, at unit length."""
    ids = np.array([tokens], np.int64)
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    mean = session.run(None, feed)[0][0].mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean))


def count_products(session: ort.InferenceSession) -> Counter[str]:
    """The matrix products of each provider, fused forms included, as ONNX Runtime saw them."""
    return Counter(
        part.ep_name
        for part in session.get_provider_graph_assignment_info()
        for node in part.get_nodes()
        if any(word in node.op_type for word in ("MatMul", "Gemm", "Attention", "Einsum"))
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default=QUERY)
    parser.add_argument("--device", default="emulator", help="npu, emulator or emulator:SOC")
    parser.add_argument("--model-dir", type=Path, help="a copy of the repository, to use instead")
    arguments = parser.parse_args()

    def fetch(name: str) -> str:
        folder = arguments.model_dir
        return str(folder / name) if folder else hf_hub_download(REPOSITORY, name)

    tokenizer = Tokenizer.from_file(fetch("tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    model = fetch("onnx/model.onnx")
    options = ort.SessionOptions()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    npu = hexkiln.session(model, device=arguments.device, options=options)
    cpu = ort.InferenceSession(model, providers=["CPUExecutionProvider"])

    report = npu.report()
    products = count_products(npu)
    on_npu = products[hexkiln.get_ep_name()]
    print(f"{report.device}: {on_npu} of {products.total()} matrix products on the NPU")
    print(f"{report.nodes_npu} nodes on the NPU, {report.nodes_cpu} on the CPU\n")

    print(f"tokens  cosine to CPU  DSP ms, {report.timing}  FastRPC calls")
    vectors, cosines = [], []
    for text in [arguments.query, *SENTENCES]:
        tokens = tokenizer.encode(text).ids
        vectors.append(embed(npu, tokens))
        cosines.append(vectors[-1] @ embed(cpu, tokens))
        run = npu.report()
        print(f"{len(tokens):6}  {cosines[-1]:13.6f}  {run.dsp_us / 1e3:16.3f}  {run.rpc_calls:13}")

    print(f"\n{arguments.query}")
    scores = np.stack(vectors[1:]) @ vectors[0]
    for index in np.argsort(-scores):
        print(f"{scores[index]:6.3f}  {SENTENCES[index]}")

    if on_npu < products.total():
        sys.exit("search: a matrix product ran on the CPU")
    if not np.min(cosines) >= MIN_COSINE:
        sys.exit(f"search: an embedding's cosine to the CPU's is below {MIN_COSINE}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
