"""scikit-learn's classifiers, behind a scaler."""

from pathlib import Path

import numpy as np
import onnx
from skl2onnx import to_onnx
from sklearn import datasets, ensemble, linear_model, pipeline, preprocessing

from zoo.catalog import Inputs


def fit(path: Path, classifier: object) -> Inputs:
    rows, labels = datasets.load_breast_cancer(return_X_y=True)
    rows = rows.astype(np.float32)
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), classifier).fit(rows, labels)
    onnx.save(to_onnx(model, rows[:1], options={"zipmap": False}), path)
    return {"X": rows}


def logistic(path: Path) -> Inputs:
    return fit(path, linear_model.LogisticRegression())


def forest(path: Path) -> Inputs:
    return fit(path, ensemble.RandomForestClassifier(50, random_state=0))
