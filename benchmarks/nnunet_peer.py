"""nnU-Net's own 3D recipe, cut to a CPU time. Run it with a Python that has nnunetv2:

python benchmarks/nnunet_peer.py TRAINING TEST WORK MINUTES

Its learning rate falls over that time, as it would over its 1000 epochs. Masks appear in WORK/predicted,
and the CPU seconds for each of them in WORK/seconds.txt. A second run keeps the model and predicts again.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

NAME = "Dataset501_Peer"


def train(training: Path, work: Path, minutes: float) -> None:
    import torch
    from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
    from nnunetv2.run.run_training import get_trainer_from_args

    raw = work / "nnUNet_raw" / NAME
    shutil.copytree(training / "labelsTr", raw / "labelsTr")
    (raw / "imagesTr").mkdir()
    images = sorted(training.glob("imagesTr/*.nii.gz"))
    for path in images:
        shutil.copy(path, raw / "imagesTr" / path.name.replace(".nii.gz", "_0000.nii.gz"))
    about = {
        "channel_names": {"0": "MRI"},
        "labels": {"background": 0, "one": 1, "two": 2},
        "numTraining": len(images),
        "file_ending": ".nii.gz",
    }
    (raw / "dataset.json").write_text(json.dumps(about))
    planning.extract_fingerprints([501], num_processes=1)
    planning.plan_experiments([501])
    planning.preprocess([501], configurations=("3d_fullres",), num_processes=(1,))

    os.environ |= {"nnUNet_n_proc_DA": "0"}  # Augmentation in this process, so that its time counts.
    trainer = get_trainer_from_args("501", "3d_fullres", "all", device=torch.device("cpu"))
    trainer.on_train_start()
    trainer.network.train()
    start = time.process_time()
    steps = 0
    while (share := (time.process_time() - start) / (60 * minutes)) < 1:
        trainer.optimizer.param_groups[0]["lr"] = trainer.initial_lr * (1 - share) ** 0.9
        trainer.train_step(next(trainer.dataloader_train))
        steps += 1
    print(f"nnU-Net took {steps} steps")
    trainer.save_checkpoint(str(Path(trainer.output_folder, "checkpoint_final.pth")))


def predict(model: Path, test: Path, work: Path) -> None:
    """With nnU-Net's defaults, which average over mirror images. Loading the model is not timed."""
    import torch
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    cpu = torch.device("cpu")
    predictor = nnUNetPredictor(device=cpu, perform_everything_on_device=False, allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(model), ("all",))
    files = sorted(test.glob("imagesTr/*.nii.gz"))
    (work / "predicted").mkdir(exist_ok=True)
    outputs = [str(work / "predicted" / path.name.removesuffix(".nii.gz")) for path in files]
    start = time.process_time()
    predictor.predict_from_files_sequential([[str(path)] for path in files], outputs)
    (work / "seconds.txt").write_text(str((time.process_time() - start) / len(files)))


def main(training: Path, test: Path, work: Path, minutes: float) -> None:
    for name in ("nnUNet_raw", "nnUNet_preprocessed", "nnUNet_results"):
        os.environ[name] = str(work / name)
    os.environ |= {"nnUNet_n_proc_DA": "1", "nnUNet_compile": "f", "OMP_NUM_THREADS": "1"}
    model = work / "nnUNet_results" / NAME / "nnUNetTrainer__nnUNetPlans__3d_fullres"
    if not (model / "fold_all/checkpoint_final.pth").exists():
        train(training, work, minutes)
    predict(model, test, work)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), float(sys.argv[4]))
