from .batch.runner import detect_archive as detect_archive
from .detector import open_detector as open_detector
from .errors import EchoKeyframeError as EchoKeyframeError
from .evaluation.comparing import compare_tables as compare_tables
from .evaluation.metric import KeyframeMetric as KeyframeMetric
from .evaluation.scoring import evaluate_model as evaluate_model
from .features import RESULT_FEATURES as RESULT_FEATURES
from .hub import model_path as model_path
from .io import example_path as example_path
from .live import LiveFeed as LiveFeed
from .loading import ReadOptions as ReadOptions
from .models import CompactConfig as CompactConfig
from .models import CompactModel as CompactModel
from .models import FrameOneConfig as FrameOneConfig
from .models import FrameOneModel as FrameOneModel
from .models import LmpConfig as LmpConfig
from .models import LmpModel as LmpModel
from .pipeline import EchoKeyframePipeline as EchoKeyframePipeline
from .pipeline import load as load
from .plots import plot_result as plot_result
from .plots import write_annotated_video as write_annotated_video
from .processor import EchoKeyframeProcessor as EchoKeyframeProcessor
from .publishing import publish as publish
from .result import Result as Result
from .simulation import simulate as simulate
from .tables import open_table as open_table

__version__: str
