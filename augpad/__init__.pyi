# The public names. Type checkers read this file, and lazy_loader does too.

from . import compat as compat, nn as nn, timm as timm, transforms as transforms
from .arrays._native import backend_info as backend_info
from .arrays._threads import get_num_threads as get_num_threads, set_num_threads as set_num_threads
from .data._augmented_dataset import AugmentedDataset as AugmentedDataset
from .data._coco_folder import CocoFolder as CocoFolder
from .data._image_folder import ImageFolder as ImageFolder
from .data._loading import Loader as Loader
from .data._open_image import open_image as open_image
from .data._packing import pack as pack
from .data._segmentation_folder import SegmentationFolder as SegmentationFolder
from .data._shards import Shards as Shards
from .data._yolo_folder import YoloFolder as YoloFolder
from .padding._functions import (
    crop as crop,
    flip as flip,
    pad_backward as pad_backward,
    pad_stack as pad_stack,
    padded_shape as padded_shape,
)
from .padding._pad import pad as pad
from .steps._annotations import ConvertBoxes as ConvertBoxes, Rasterize as Rasterize
from .steps._augmix import AugMix as AugMix
from .steps._box_crops import BoxCrop as BoxCrop, RandomIoUCrop as RandomIoUCrop
from .steps._choices import RandomApply as RandomApply, RandomChoice as RandomChoice
from .steps._clahe import CLAHE as CLAHE
from .steps._colours import (
    ColorJitter as ColorJitter,
    Grayscale as Grayscale,
    RandomAutocontrast as RandomAutocontrast,
    RandomEqualize as RandomEqualize,
    RandomGrayscale as RandomGrayscale,
    RandomInvert as RandomInvert,
    RandomPhotometricDistort as RandomPhotometricDistort,
    RandomPosterize as RandomPosterize,
    RandomSolarize as RandomSolarize,
)
from .steps._compose import Compose as Compose
from .steps._copy_paste import CopyPaste as CopyPaste
from .steps._degrading import JPEG as JPEG, Downscale as Downscale
from .steps._distortions import (
    ElasticTransform as ElasticTransform,
    GridDistortion as GridDistortion,
)
from .steps._dropout import (
    ChannelDropout as ChannelDropout,
    CoarseDropout as CoarseDropout,
    RandomChannelPermutation as RandomChannelPermutation,
)
from .steps._erasing import RandomErasing as RandomErasing
from .steps._filters import (
    GaussianBlur as GaussianBlur,
    MedianBlur as MedianBlur,
    MotionBlur as MotionBlur,
    RandomAdjustSharpness as RandomAdjustSharpness,
)
from .steps._flips import (
    RandomFlip as RandomFlip,
    RandomHorizontalFlip as RandomHorizontalFlip,
    RandomVerticalFlip as RandomVerticalFlip,
)
from .steps._foreground import ForegroundCrop as ForegroundCrop
from .steps._gamma import RandomGamma as RandomGamma
from .steps._intensities import (
    GaussianNoise as GaussianNoise,
    RandomIntensity as RandomIntensity,
    Standardize as Standardize,
)
from .steps._lambda import Lambda as Lambda
from .steps._mixing import CutMix as CutMix, MixUp as MixUp
from .steps._mosaic import Mosaic as Mosaic
from .steps._pads import (
    CenterCrop as CenterCrop,
    Pad as Pad,
    PadCrop as PadCrop,
    PadTo as PadTo,
    RandomCrop as RandomCrop,
    RandomZoomOut as RandomZoomOut,
)
from .steps._perspective import RandomPerspective as RandomPerspective
from .steps._policies import (
    AutoAugment as AutoAugment,
    RandAugment as RandAugment,
    TrivialAugmentWide as TrivialAugmentWide,
)
from .steps._resizes import (
    RandomResize as RandomResize,
    RandomResizedCrop as RandomResizedCrop,
    RandomShortestSize as RandomShortestSize,
    Resize as Resize,
    ScaleJitter as ScaleJitter,
)
from .steps._sanitizing import SanitizeBoundingBoxes as SanitizeBoundingBoxes
from .steps._transform import Transform as Transform, from_dict as from_dict
from .steps._turns import RandomRotate90 as RandomRotate90, RandomTranspose as RandomTranspose
from .steps._values import Cutout as Cutout, Normalize as Normalize, ToTensor as ToTensor
from .steps._views import FiveCrop as FiveCrop, TenCrop as TenCrop, Views as Views
from .steps._volumes import RandomAffine3D as RandomAffine3D
from .steps._warps import RandomAffine as RandomAffine, RandomRotation as RandomRotation
from .support._warnings import AugpadWarning as AugpadWarning
from .tools._predict import predict_tiled as predict_tiled
from .tools._preview import preview as preview

__version__: str
