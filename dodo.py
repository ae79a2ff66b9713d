from bakein.tasks import *
