"""The words by which a search of the toolbox finds each algorithm."""

from ..i18n import tr

#: In English, with commas between them. `i18n/fr.json` translates each line as a whole.
TAGS = {
    "check": "declaration,control,inspection,subsidy,CAP,IACS,LPIS,RPG,visits",
    "classify": "classification,crop map,crop type,land cover,pretrained",
    "cluster": "k-means,unsupervised,clustering",
    "compare": "interpolation,gap filling,error",
    "download": "Copernicus,STAC,imagery,satellite,radar",
    "evaluate": "confusion matrix,accuracy,kappa,F1,validation,sample,hectares,area estimate",
    "events": "mowing,cut,harvest,emergence,winter cover,grassland",
    "extract": "NDVI,time series,curve,bands,zonal statistics",
    "impute": "interpolation,gap filling,smoothing,clouds,Whittaker",
    "indices": "NDVI,EVI,NDWI,NDRE,vegetation index,true colour,true color,RGB,animation",
    "inspect": "NDVI,chart,plot,curve,data quality",
    "map": "classification,crop map,crop type,RPG,LPIS,download",
    "outlook": "NDVI,forecast,lag,growth",
    "parcels": "RPG,LPIS,repair,clip,hectares",
    "pca": "principal components,dimension reduction",
    "predict": "classification,crop map,crop type,apply a model,random forest",
    "refine": "corrections,active learning,fine-tuning,labels",
    "register": "RPG,LPIS,BRP,SIGPAC,boundaries,download",
    "sample": "demo,example,test data",
    "scenes": "inventory,cloud cover,SAFE,offset",
    "sheets": "print,PDF,evidence,farmer,report",
    "summary": "hectares,area,totals,farm,Excel,workbook,statistics",
    "temporal": "NDVI,phenology,monthly,maximum,composite",
    "train": "random forest,XGBoost,SVM,neural network,deep learning,machine learning,supervised",
    "zonal": "zonal statistics,mean,median,raster",
    "zones": "management zones,variable rate,precision farming,NDVI",
}


def tags(job: str) -> list[str]:
    """A job's words in English and in the user's language, and those that all jobs share."""
    shared, own = "crop,parcel,field,agriculture,sentinel", TAGS.get(job, "")
    words = ",".join([job, shared, tr("crop,parcel,field,agriculture,sentinel"), own, tr(own)])
    return [word for word in dict.fromkeys(words.split(",")) if word]
