"""Motion clips: reading, checking, converting and writing them."""

from unilab.motion.clip import MotionClip
from unilab.motion.csv_file import convert_csv
from unilab.motion.loader import MotionLoader, save_motion
from unilab.motion.skeleton import Skeleton
