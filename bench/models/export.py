"""Gets the benchmark's models from Hugging Face and writes each as NAME.onnx.

Nothing is adapted to the NPU: these are torch.onnx.export's defaults, with dynamic sizes. Beside
each model, NAME.npz holds an array for each input, with one sample in each row.
"""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import skimage.data
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from suite import MODELS, Inputs, add_selection_arguments

TOKENS = 128
PASSAGES = (
    # Longer than 128 tokens, so that none is padding. From Darwin's On the Origin of Species.
    "It is interesting to contemplate an entangled bank, clothed with many plants of many kinds, "
    "with birds singing on the bushes, with various insects flitting about, and with worms "
    "crawling through the damp earth, and to reflect that these elaborately constructed forms, so "
    "different from each other, and dependent on each other in so complex a manner, have all been "
    "produced by laws acting around us. There is grandeur in this view of life, with its several "
    "powers, having been originally breathed into a few forms or into one; and that, whilst this "
    "planet has gone cycling on according to the fixed law of gravity, from so simple a beginning "
    "endless forms most beautiful and most wonderful have been, and are being, evolved.",
    "The night train to Lisbon leaves from platform four, but the dining car opens only after "
    "the border. Passengers with bicycles should board at the rear.",
    "How do I reset my password?",
)


def photos() -> list[Image.Image]:
    """Those that scikit-image's package holds."""
    loaders = (skimage.data.chelsea, skimage.data.coffee, skimage.data.rocket)
    return [Image.fromarray(load()) for load in loaders]


def export(module: torch.nn.Module, inputs: Inputs, dynamic: dict[int, str], path: Path) -> None:
    ((name, samples),) = inputs.items()
    example = torch.from_numpy(samples[:2])  # the exporter would fix a batch of one
    torch.onnx.export(
        module.eval(),
        (example,),
        path,
        input_names=[name],
        dynamic_shapes=(dynamic,),
        external_data=False,
        verbose=False,
    )


def sentence_encoder(repository: str, path: Path) -> Inputs:
    shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    tokens = tokenizer(list(PASSAGES), padding="max_length", truncation=True, max_length=TOKENS)
    return {name: np.array(rows, np.int64) for name, rows in tokens.items()}


def convolutional(repository: str, path: Path, seeded: bool = False) -> Inputs:
    torch.manual_seed(0)
    model = timm.create_model(repository.removeprefix("timm/"), pretrained=not seeded)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    inputs = {"image": np.stack([prepare(photo).numpy() for photo in photos()])}
    if seeded:
        # Batch norms get the photos' statistics, so that activations have a trained model's range.
        torch.optim.swa_utils.update_bn([torch.from_numpy(inputs["image"])], model)
    export(model, inputs, {0: "batch", 2: "height", 3: "width"}, path)
    return inputs


def vision_transformer(repository: str, path: Path) -> Inputs:
    prepare = transformers.AutoImageProcessor.from_pretrained(repository)
    inputs = {"pixel_values": prepare(photos(), return_tensors="pt").pixel_values.numpy()}
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    export(model, inputs, {0: "batch"}, path)
    return inputs


def voice(pitch_hz: float, seconds: int, rate_hz: int) -> np.ndarray:
    """A made-up sound with the harmonics, syllables and background noise of speech."""
    time = np.arange(seconds * rate_hz) / rate_hz
    phase = 2 * np.pi * np.cumsum(pitch_hz * (1 + 0.2 * np.sin(2 * time))) / rate_hz
    harmonics = sum(np.sin(k * phase) * (1 + np.sin(k * time)) / k for k in range(1, 25))
    syllables = np.maximum(0, np.sin(2 * np.pi * 3 * time))
    noise = np.random.default_rng(0).normal(scale=0.003, size=time.size)
    return np.asarray(0.1 * harmonics * syllables + noise, np.float32)


def speech_encoder(repository: str, path: Path) -> Inputs:
    prepare = transformers.AutoFeatureExtractor.from_pretrained(repository)
    rate_hz = prepare.sampling_rate
    sounds = [voice(120, 30, rate_hz), voice(210, 8, rate_hz)]
    features = prepare(sounds, sampling_rate=rate_hz, return_tensors="np").input_features
    inputs = {"input_features": features}
    export(transformers.AutoModel.from_pretrained(repository).encoder, inputs, {0: "batch"}, path)
    return inputs


EXPORTERS: dict[str, Callable[[Path], Inputs]] = {
    "minilm": partial(sentence_encoder, "Xenova/all-MiniLM-L6-v2"),
    "resnet18": partial(convolutional, "timm/resnet18.a1_in1k"),
    "resnet50": partial(convolutional, "timm/resnet50.a1_in1k"),
    "vit": partial(vision_transformer, "google/vit-base-patch16-224"),
    "whisper": partial(speech_encoder, "openai/whisper-tiny"),
    "mobilenetv2": partial(convolutional, "timm/mobilenetv2_100.ra_in1k", seeded=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_selection_arguments(parser)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models or MODELS:
        model, samples = (arguments.folder / f"{name}{suffix}" for suffix in (".onnx", ".npz"))
        if not (model.exists() and samples.exists()):
            np.savez(samples, **EXPORTERS[name](model))
        print(model, flush=True)


if __name__ == "__main__":
    main()
